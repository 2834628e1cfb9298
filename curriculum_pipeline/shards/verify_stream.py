"""`verify` for the format in which shards are cuts of one stream, so that a document may straddle two."""

from collections.abc import Iterator

import numpy as np
import xxhash

from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.shards.manifest import Manifest, Shard
from curriculum_pipeline.shards.tables import numbers, read_columns
from curriculum_pipeline.storage import Place


def stream_problems(folder: Place, manifest: Manifest) -> Iterator[str]:
    yield from _cut_problems(folder, manifest)
    yield from _document_problems(folder, manifest, manifest.shards)
    yield from _document_problems(folder, manifest, manifest.every_shard[len(manifest.shards) :])


def _cut_problems(folder: Place, manifest: Manifest) -> Iterator[str]:
    start = 0
    for shard in manifest.shards:
        batches, rest = divmod(shard.tokens - 1, manifest.batch_tokens)
        if batches < 1 or (rest and shard is not manifest.shards[-1]):
            yield f"{folder / shard.file}: is not a whole number of batches plus one token."
        elif (shard.start, shard.batches) != (start, batches):
            yield f"{folder / shard.file}: the manifest misstates its place in the stream or its batches."
        start += shard.tokens
    if (start, sum(shard.batches for shard in manifest.shards)) != (manifest.tokens, manifest.batches):
        yield f"{folder}: the manifest's totals are not the sums of its shards."


def _document_problems(folder: Place, manifest: Manifest, shards: list[Shard]) -> Iterator[str]:
    """Hold each document to the checksum that it got when it was tokenized."""
    # The document that runs on from the last shard: its hash so far, the tokens still to come, and its checksum.
    running, owed, expected = xxhash.xxh3_64(), 0, xxhash.xxh3_64_intdigest(b"")
    begun = ""
    for shard in shards:
        path, order = folder / shard.file, numbers(read_columns(folder / shard.order.file))
        try:
            tokens = llmc.open_tokens(path)
        except UserError as error:
            yield str(error)
            return
        starts = np.flatnonzero(tokens == manifest.tokenizer.end_of_text)
        stops = starts + 1 + order["tokens"] if len(starts) == len(order["tokens"]) else starts[:0]
        if (
            (tokens.dtype.name, len(tokens), len(starts)) != (manifest.tokenizer.dtype, shard.tokens, shard.documents)
            or not np.array_equal(starts, order["offset"])
            or not np.array_equal(np.append(owed, stops).clip(max=len(tokens)), np.append(starts, len(tokens)))
        ):
            yield f"{path}: its documents do not start and end where the manifest and {shard.order.file} say."
            return
        running.update(tokens[:owed].data)
        owed -= len(tokens)
        if owed <= 0 and running.intdigest() != expected:
            yield f"{begun}: this document, which ends in {shard.file}, is not the one that was tokenized."
        wrong = []
        for start, stop, expected in zip(starts.tolist(), stops.tolist(), order["checksum"].tolist(), strict=True):
            running, owed = xxhash.xxh3_64(tokens[start + 1 : stop].data), stop - len(tokens)
            if owed <= 0 and running.intdigest() != expected:
                wrong.append(start)
        if len(starts):
            begun = f"{path}, token {starts[-1]:,}"
        if wrong:
            yield f"{path}, token {wrong[0]:,}: this document is not the one that was tokenized."
    if owed:
        yield f"{folder / shards[-1].file}: ends inside a document."
