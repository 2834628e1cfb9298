"""Which rows of which shards' orders a question is about."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.shards.manifest import Manifest, Shard
from curriculum_pipeline.shards.reading import Reader, values_of
from curriculum_pipeline.shards.rows import Key, Row

if TYPE_CHECKING:
    from curriculum_pipeline.ragged import Array


class Found(NamedTuple):
    shard: Shard
    order: pa.Table
    rows: "Array"


def shard_named(manifest: Manifest, name: int | str) -> Shard:
    """By its number, `val`, or its file."""
    text = str(name).rpartition("/")[2]
    if text.isdecimal() and int(text) < len(manifest.shards):
        return manifest.shards[int(text)]
    for shard in manifest.every_shard:
        if text == shard.file.rpartition("/")[2] or (text == "val" and shard.step is None):
            return shard
    validation = ", and `val`" if manifest.validation else ", and no validation set"
    raise UserError(f"--shard {name!r}: the build has shards 0 to {len(manifest.shards) - 1}{validation}.")


def first_batches(manifest: Manifest) -> list[int]:
    """Each shard's, and then the count of all. A trainer that joins the shards has batches across them."""
    if manifest.kind.drops_remainders:
        return list(itertools.accumulate((shard.batches for shard in manifest.shards), initial=0))
    return [*(shard.start // manifest.batch_tokens for shard in manifest.shards), manifest.batches]


def batch_at(manifest: Manifest, first_batch: int, shard: Shard, offset: int) -> int | None:
    """None where the trainer shuffles, or reads no batch."""
    if manifest.kind.cut_at_batches:
        # A shard's one further token is the last target of its last batch.
        is_read = offset <= shard.batches * manifest.batch_tokens
        return first_batch + min(offset // manifest.batch_tokens, shard.batches - 1) if is_read else None
    batch = (shard.start + offset) // manifest.batch_tokens
    return None if manifest.kind.drops_remainders or batch >= manifest.batches else batch


def batch_span(manifest: Manifest, batch: int) -> tuple[int, int]:
    """In the joined stream, with the one further token that is only a target. For Megatron, all of its phase."""
    firsts = first_batches(manifest)
    if not 0 <= batch < firsts[-1]:
        raise UserError(f"--batch {batch:,}: the run has batches 0 to {firsts[-1] - 1:,}.")
    start = batch * manifest.batch_tokens
    if manifest.kind.drops_remainders:
        shard = manifest.shards[number := int(np.searchsorted(firsts, batch, "right")) - 1]
        if not manifest.kind.cut_at_batches:
            return shard.start, shard.start + shard.tokens
        start = shard.start + (batch - firsts[number]) * manifest.batch_tokens
    return start, start + manifest.batch_tokens + 1


def overlapping(reader: Reader, shards: list[Shard], start: int, stop: int) -> list[Found]:
    """The documents with a token in this span of the stream. The first may have begun some shards before."""
    found: list[Found] = []
    for shard in reversed([shard for shard in shards if shard.start < stop and shard.documents]):
        order = reader.order(shard)
        starts = shard.start + values_of(order["offset"])
        rows = np.flatnonzero((starts < stop) & (starts + values_of(order["tokens"]) >= start))
        found.insert(0, Found(shard, order, rows))
        if starts[0] <= start:
            break
    return [item for item in found if len(item.rows)]


def appearances(reader: Reader, rows: dict[Key, Row]) -> Iterator[Found]:
    """It looks from each document's first step on, until all its copies are found."""
    manifest = reader.manifest
    due = {key: row["copies"] for key, row in rows.items() if row["copies"]}

    def matching(shard: Shard, keys: list[Key]) -> "Array":
        places = reader.order(shard, ["part", "index"])
        codes = values_of(places["part"]).astype(np.int64) << 32 | values_of(places["index"])
        found = np.flatnonzero(np.isin(codes, [part << 32 | index for part, index in keys]))
        for code in codes[found].tolist() if shard.step is not None else ():
            due[divmod(code, 1 << 32)] -= 1
        return found

    for shard in manifest.every_shard:
        if shard.step is None:
            keys = [key for key, row in rows.items() if row["split"] == "held_out"]
        else:
            stop = shard.start + shard.tokens
            keys = [key for key, left in due.items() if left > 0 and manifest.steps[rows[key]["step"]].start < stop]
        if keys and len(found := matching(shard, keys)):
            yield Found(shard, reader.order(shard), found)


def limited(found: list[Found], limit: int, longest: bool) -> list[Found]:
    """The longest documents, or else an even spread. They stay in the order of the stream."""
    if not 0 < limit < (count := sum(len(item.rows) for item in found)):
        return found
    lengths = np.concatenate([values_of(item.order["tokens"])[item.rows] for item in found])
    kept = np.zeros(count, bool)
    kept[(-lengths).argsort(kind="stable")[:limit] if longest else np.arange(limit) * count // limit] = True
    masks = np.split(kept, np.cumsum([len(item.rows) for item in found])[:-1])
    return [item._replace(rows=item.rows[mask]) for item, mask in zip(found, masks, strict=True) if mask.any()]
