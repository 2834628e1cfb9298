"""The one pass over the text: a part's tokens, and a table of what else later stages need of it."""

import mmap
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from curriculum_pipeline.corpus import formats
from curriculum_pipeline.corpus.grams import SKETCH_SIZE, grams_of, sketch
from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.corpus.pieces import Batch
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array, Ragged, offsets_of, runs_of
from curriculum_pipeline.signals import MEASURES, measure
from curriculum_pipeline.signals.words import words_of
from curriculum_pipeline.stages.tables import read_table, write_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import atomic, key_of
from curriculum_pipeline.tokenizer import Tokenizer

# Raise it whenever the same input would give other results.
VERSION = 1
BATCH_BYTES = 8_000_000
SCHEMA = pa.schema(
    {"doc_id": pa.string(), "piece": pa.int32(), "byte_offset": pa.int64(), "text_hash": pa.uint64()}
    | {"checksum": pa.uint64(), "bytes": pa.int64(), "tokens": pa.int64(), "model_tokens": pa.int64()}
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
        columns = {
            "doc_id": pa.nulls(count, pa.string()) if batch.ids is None else batch.ids,
            "piece": pieces,
            "byte_offset": pa.nulls(count, pa.int64()) if batch.byte_offsets is None else batch.byte_offsets,
            "text_hash": texts.hashes(),
            "checksum": tokens.hashes(),
            "bytes": texts.lengths,
            "tokens": tokens.lengths,
            "model_tokens": model_tokens.lengths,
        }
        words = words_of(texts)
        table = pa.record_batch(columns | measure(texts, words), schema=SCHEMA)
        yield Analysed(table, tokens, model_tokens, words.hashes)
    for source in {piece.source for piece in part.pieces}:
        source.require_unchanged()


def stored(tools: Tools, part: Part) -> Path | None:
    """The part's table, if it has been made. This reads none of the input."""
    memo = _memo(tools, part)
    return table if memo.exists() and (table := _table_path(tools, memo.read_text())).exists() else None


def _tokens_path(table: Path, tokenizer: Tokenizer) -> Path:
    return table.with_suffix(f".{tokenizer.digest}.tokens")


def make(tools: Tools, part: Part) -> Path:
    if table := stored(tools, part):
        return table
    # Hashing first spares the work if the files were only moved, and otherwise leaves them in the page cache.
    digest = _digest(tools, part)
    if not (table := _table_path(tools, digest)).exists():
        tokenizers = [tools.tokenizer] if _one_tokenizer(tools) else [tools.tokenizer, tools.classifier.tokenizer]
        with ExitStack() as stack:
            drafts = [stack.enter_context(atomic(_tokens_path(table, tokenizer))) for tokenizer in tokenizers]
            files = [stack.enter_context(draft.open("wb")) for draft in drafts]
            batches, sketches = [], [np.zeros(0, np.uint32)]
            for batch, tokens, model_tokens, words in analyse(tools, part):
                batches.append(batch)
                sketches.append(sketch(grams_of(words)).ravel())
                for file, stream in zip(files, (tokens, model_tokens), strict=False):
                    file.write(stream.values.data)
        column = pa.FixedSizeListArray.from_arrays(np.concatenate(sketches), SKETCH_SIZE)
        write_table(table, pa.Table.from_batches(batches, SCHEMA).append_column("sketch", column))
    with atomic(_memo(tools, part)) as draft:
        draft.write_text(digest)
    return table


def open_tokens(table: Path, tokenizer: Tokenizer, lengths: Array, whole: bool = True) -> Ragged:
    """`whole` says that all of them will be read."""
    path, offsets = _tokens_path(table, tokenizer), offsets_of(lengths)
    if not path.exists() or path.stat().st_size != offsets[-1] * tokenizer.dtype.itemsize:
        table.unlink(missing_ok=True)
        raise UserError(f"{path}: these stored tokens are missing or cut short. Run the command again to remake them.")
    if not offsets[-1]:
        return Ragged(np.zeros(0, tokenizer.dtype), offsets)
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | whole * getattr(mmap, "MAP_POPULATE", 0), mmap.PROT_READ)
    return Ragged(np.frombuffer(mapped, tokenizer.dtype), offsets)


def stored_texts(tools: Tools, table: Path, indices: Array | None = None) -> Iterator[tuple[slice, Ragged]]:
    """All or some of a part's documents, decoded a few megabytes at a time. The slice says which of them."""
    if indices is None or len(indices):
        tokenizer, lengths = tools.classifier.tokenizer, read_table(table)["model_tokens"].to_numpy()
        tokens = open_tokens(table, tokenizer, lengths, whole=indices is None)
        chosen = np.arange(len(lengths)) if indices is None else indices
        for rows in runs_of(lengths[chosen], 1 << 19):
            yield rows, tokenizer.decode(tokens.take(chosen[rows]))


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


def _memo(tools: Tools, part: Part) -> Path:
    settings = tools.settings
    return (
        tools.home
        / "hashes"
        / key_of(part.stamp, settings.text_field, tools.reading.tokenizer.digest, settings.end_of_text)
    )


def _table_path(tools: Tools, digest: str) -> Path:
    key = key_of(VERSION, digest, tools.settings.text_field, tools.tokenizer.digest, tools.classifier.tokenizer.digest)
    return tools.home / "documents" / f"{key}.arrow"
