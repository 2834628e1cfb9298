"""The one pass over the text: a part's tokens, and a table of what else later stages need of it."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from curriculum_pipeline.corpus import formats
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.grams import SKETCH_SIZE, grams_of, sketch
from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.corpus.pieces import NAMES, Batch
from curriculum_pipeline.ragged import Array, Ragged, offsets_of, runs_of
from curriculum_pipeline.signals import MEASURES, measure
from curriculum_pipeline.signals.words import words_of
from curriculum_pipeline.stages.tables import read_table, write_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place, key_of
from curriculum_pipeline.storage.cache import fetched, storing
from curriculum_pipeline.storage.files import mapped
from curriculum_pipeline.storage.sealed import damaged
from curriculum_pipeline.tokenizer import Tokenizer

# Raise it whenever the same input would give other results.
VERSION = 1
# Raise this one if only the stored files change, and no shard would.
LAYOUT = 2
BATCH_BYTES = 8_000_000
SCHEMA = pa.schema(
    dict.fromkeys([*NAMES, "problem"], pa.string())
    | {"piece": pa.int32(), "byte_offset": pa.int64()}
    | dict.fromkeys(["text_hash", "checksum", "model_checksum"], pa.uint64())
    | dict.fromkeys(["bytes", "tokens", "model_tokens"], pa.int64())
    | dict.fromkeys(MEASURES, pa.float32())
)


class Analysed(NamedTuple):
    table: pa.RecordBatch
    tokens: Ragged
    model_tokens: Ragged
    words: Ragged


def analyse(tools: Tools, part: Part) -> Iterator[Analysed]:
    for pieces, batch in _large_batches(tools, part):
        count, texts = len(batch.texts), batch.texts
        tokens = _encode(tools, batch, tools.tokenizer)
        model_tokens = tokens if _one_tokenizer(tools) else _encode(tools, batch, tools.classifier.tokenizer)
        checksums = tokens.hashes()
        columns = batch.names | {
            "problem": batch.problem_column,
            "piece": pieces,
            "byte_offset": pa.nulls(count, pa.int64()) if batch.byte_offsets is None else batch.byte_offsets,
            "text_hash": texts.hashes(),
            "checksum": checksums,
            "model_checksum": checksums if model_tokens is tokens else model_tokens.hashes(),
            "bytes": texts.lengths,
            "tokens": tokens.lengths,
            "model_tokens": model_tokens.lengths,
        }
        words = words_of(texts)
        table = pa.record_batch(columns | measure(texts, words), schema=SCHEMA)
        yield Analysed(table, tokens, model_tokens, words.hashes)
    formats.for_each(Source.require_unchanged, {piece.source for piece in part.pieces})


def stored(tools: Tools, part: Part) -> Place | None:
    """The part's table, if it has been made. This reads none of the input."""
    digest = tools.store.recall(memo_key(tools, part))
    return table if digest and tools.store.has(table := _table_path(tools, digest)) else None


def token_files(tools: Tools, table: Place) -> dict[Place, Tokenizer]:
    """The output's tokens, and then the model's if they differ."""
    return {_tokens_path(table, tokenizer): tokenizer for tokenizer in (tools.tokenizer, tools.classifier.tokenizer)}


def make(tools: Tools, part: Part) -> Place:
    if table := stored(tools, part):
        return table
    # Hashing first spares the work if the files were only moved, and otherwise leaves them in the page cache.
    with formats.fetching(part.pieces):
        digest = _digest(tools, part)
        if not tools.store.has(table := _table_path(tools, digest)):
            _write(tools, part, table)
            tools.just_read = table
    tools.store.remember(memo_key(tools, part), digest)
    return table


def _write(tools: Tools, part: Part, table: Place) -> None:
    with ExitStack() as stack:
        drafts = [stack.enter_context(storing(path)) for path in token_files(tools, table)]
        files = [stack.enter_context(draft.open("wb")) for draft in drafts]
        batches, sketches = [], [np.zeros(0, np.uint32)]
        for batch, tokens, model_tokens, words in analyse(tools, part):
            batches.append(batch)
            sketches.append(sketch(grams_of(words)).ravel())
            for file, stream in zip(files, (tokens, model_tokens), strict=False):
                file.write(stream.values.data)
    column = pa.FixedSizeListArray.from_arrays(np.concatenate(sketches), SKETCH_SIZE)
    made = pa.Table.from_batches(batches, SCHEMA).append_column("sketch", column)
    if made["problem"].null_count == len(made):
        made = made.drop_columns("problem")
    write_table(
        table, made.drop_columns("dump").append_column("dump", made["dump"].combine_chunks().dictionary_encode())
    )


def open_tokens(tools: Tools, table: Place, *, model: bool, whole: bool = True) -> Ragged:
    """The model's or the output's, not yet checked. `whole` says that all of them will be read."""
    tokenizer = tools.classifier.tokenizer if model else tools.tokenizer
    path, offsets = (
        _tokens_path(table, tokenizer),
        offsets_of(read_table(table)["model_tokens" if model else "tokens"].to_numpy()),
    )
    with suppress(FileNotFoundError):
        if len(content := mapped(fetched(path), whole)) == offsets[-1] * tokenizer.dtype.itemsize:
            return Ragged(np.frombuffer(content, tokenizer.dtype), offsets)
    raise damaged(path, table)


def checked_tokens(
    tools: Tools, table: Place, indices: Array | None = None, *, model: bool = True
) -> Iterator[tuple[slice, Ragged]]:
    """All or some of a part's documents, a few megabytes at a time. The slice says which of them."""
    if indices is not None and not len(indices):
        return
    tokens = open_tokens(tools, table, model=model, whole=indices is None)
    checksums = read_table(table)["model_checksum" if model else "checksum"].to_numpy()
    for rows in runs_of(tokens.lengths if indices is None else tokens.lengths[indices], 1 << 19):
        chunk = tokens.slice(rows.start, rows.stop) if indices is None else tokens.take(indices[rows])
        if (chunk.hashes() != checksums[rows if indices is None else indices[rows]]).any():
            raise damaged(_tokens_path(table, tools.classifier.tokenizer if model else tools.tokenizer), table)
        yield rows, chunk


def check_tokens(tools: Tools, table: Place, *, model: bool) -> None:
    for _ in checked_tokens(tools, table, model=model):
        pass


def stored_texts(tools: Tools, table: Place, indices: Array | None = None) -> Iterator[tuple[slice, Ragged]]:
    decode = tools.classifier.tokenizer.decode
    return ((rows, decode(tokens)) for rows, tokens in checked_tokens(tools, table, indices))


def _tokens_path(table: Place, tokenizer: Tokenizer) -> Place:
    return table.with_suffix(f".{tokenizer.digest}.tokens")


def _large_batches(tools: Tools, part: Part) -> Iterator[tuple[Array, Batch]]:
    """With each document's piece. Tiny files cost a batch each otherwise, and the tokenizer's cache goes cold."""
    numbers: list[int] = []
    batches: list[Batch] = []
    size = 0

    def joined() -> tuple[Array, Batch]:
        return np.repeat(np.array(numbers, np.int32), [len(batch.texts) for batch in batches]), Batch.join(batches)

    for number, piece in enumerate(part.pieces):
        for batch in formats.read(piece, tools.reading):
            if batches and (size >= BATCH_BYTES or batch.kind != batches[0].kind):
                yield joined()
                numbers, batches, size = [], [], 0
            numbers.append(number)
            batches.append(batch)
            size += len(batch.texts.values)
    if batches:
        yield joined()


def _one_tokenizer(tools: Tools) -> bool:
    return tools.tokenizer.digest == tools.classifier.tokenizer.digest


def _encode(tools: Tools, batch: Batch, tokenizer: Tokenizer) -> Ragged:
    if batch.tokens is None:
        return tokenizer.encode(batch.texts)
    if tokenizer.digest == tools.reading.tokenizer.digest:
        return batch.tokens
    # A file may end in the middle of a character, and a tokenizer takes only whole ones.
    return tokenizer.encode(Ragged.from_texts(batch.texts.texts()))


def _digest(tools: Tools, part: Part) -> str:
    digest = xxhash.xxh3_128()
    for piece in part.pieces:
        size = 0
        for block in formats.reader(piece.source).content(piece, tools.reading):
            digest.update(block)
            size += len(block)
        digest.update(f"{piece.source.format} {size}".encode())
    return digest.hexdigest()


def memo_key(tools: Tools, part: Part) -> str:
    """Of the note that says which content the part's files held, as long as they look the same."""
    settings = tools.settings
    return key_of(LAYOUT, part.stamp, settings.text_field, tools.reading.tokenizer.digest, settings.end_of_text)


def _table_path(tools: Tools, digest: str) -> Place:
    tokenizers = tools.tokenizer.digest, tools.classifier.tokenizer.digest
    return tools.store.path(
        "documents", f"{key_of(VERSION, LAYOUT, digest, tools.settings.text_field, tokenizers)}.arrow"
    )
