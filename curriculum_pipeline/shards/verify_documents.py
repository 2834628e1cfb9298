"""`verify` for the formats in which a shard holds whole documents."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.shards.formats import megatron
from curriculum_pipeline.shards.manifest import PHASES, Manifest, Shard
from curriculum_pipeline.shards.reading import Reader, values_of
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import mapped
from curriculum_pipeline.workers import Workers


def whole_document_problems(folder: Place, manifest: Manifest) -> Iterator[str]:
    starts = offsets_of([shard.tokens for shard in manifest.shards]).tolist()
    if starts != [*(shard.start for shard in manifest.shards), manifest.tokens]:
        yield f"{folder}: the manifest misstates its shards' places in the stream."
        return
    yield from filter(None, Workers().in_threads(partial(_problem, Reader(folder, manifest)), manifest.every_shard))
    if manifest.shard_format == "megatron" and (folder / PHASES).read_bytes() != megatron.phases(manifest.shards):
        yield f"{folder / PHASES}: does not match the shards' batches."


def _problem(reader: Reader, shard: Shard) -> str | None:
    path, order = reader.folder / shard.file, reader.order(shard)
    lengths = values_of(order["tokens"]) + 1
    if (
        not np.array_equal(offsets_of(lengths), np.append(values_of(order["offset"]), shard.tokens))
        or (len(order), max(shard.tokens - 1, 0) // reader.manifest.batch_tokens) != (shard.documents, shard.batches)
        or (shard.step is not None and (values_of(order["step"]) != shard.step).any())
    ):
        return f"{path}: the manifest and {shard.order.file} disagree about its documents."
    try:
        count = sum(1 for _ in reader.checked(shard))
        if not reader.manifest.kind.holds_text:
            return _token_problem(reader, shard, lengths)
        held = reader.manifest.kind.texts.count(path)
    except UserError as error:
        return str(error)
    except (OSError, pa.ArrowException):
        return f"{path}: damaged: it cannot be read to its end."
    return None if held == count else f"{path}: holds {held:,} documents, and the manifest says {count:,}."


def _token_problem(reader: Reader, shard: Shard, lengths: Array) -> str | None:
    kind, tokenizer = reader.manifest.kind, reader.manifest.tokenizer
    tokens = np.frombuffer(mapped(path := reader.folder / shard.file), tokenizer.dtype)
    ends = np.flatnonzero(tokens == tokenizer.end_of_text) + 1
    if len(tokens) != shard.tokens or not np.array_equal(ends, lengths.cumsum()):
        return f"{path}: its documents do not end where the manifest and {shard.order.file} say."
    for name, content in zip(kind.names_beside(shard.file), kind.tokens.beside(lengths, tokenizer), strict=True):
        if (reader.folder / name).read_bytes() != content:
            return f"{reader.folder / name}: does not describe {shard.file}."
    return None
