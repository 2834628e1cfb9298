"""From a document's tokens to sums of per-token rows. These kernels trust every id to be inside its table."""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from curriculum_pipeline.ragged import Array, Ragged, offsets_of, read_only

# About 1,000 and 500 characters of web text, which is what a labeler is shown.
OPENING = 224
MIDDLE = 112
# No token past this one is read, except in the excerpt.
HORIZON = 2048
# A row of float32 fills one cache line.
WIDTH = 16


class DistinctTokens(NamedTuple):
    """Each document's distinct tokens: those of its excerpt, and the others up to the horizon."""

    near: Ragged
    far: Ragged


def excerpt(tokens: Ragged) -> Ragged:
    """The opening of each document, and a stretch from its middle."""
    offsets = offsets_of(np.minimum(tokens.lengths, OPENING + MIDDLE))
    return Ragged(_excerpt(read_only(tokens.values), read_only(tokens.offsets), offsets), offsets)


def distinct_tokens(excerpts: Ragged, tokens: Ragged) -> DistinctTokens:
    near, near_bounds, far, far_bounds = _distinct(
        *map(read_only, (excerpts.values, excerpts.offsets, tokens.values, tokens.offsets))
    )
    return DistinctTokens(Ragged(near, near_bounds), Ragged(far, far_bounds))


def aligned(table: Array) -> Array:
    """A copy that starts on a cache line, so that no row straddles two."""
    space = np.empty(table.nbytes + 64, np.uint8)
    copy = space[-space.ctypes.data % 64 :][: table.nbytes].view(table.dtype).reshape(table.shape)
    copy[...] = table
    return copy


def pool(table: Array, tokens: Ragged) -> Array:
    """The float32 sum of each document's rows in a table of `WIDTH` columns, float32 or uint8."""
    return _pool(read_only(np.ascontiguousarray(table)), read_only(tokens.values), read_only(tokens.offsets))


@numba.njit(cache=True, nogil=True)
def _excerpt(tokens: Array, offsets: Array, bounds: Array) -> Array:
    kept = np.empty(bounds[-1], np.uint16)
    for document in range(len(offsets) - 1):
        source = tokens[offsets[document] : offsets[document + 1]]
        target = kept[bounds[document] : bounds[document + 1]]
        for at in range(min(OPENING, len(target))):
            target[at] = source[at]
        source, target = source[max(OPENING, (len(source) - MIDDLE) // 2) :], target[OPENING:]
        for at in range(len(target)):
            target[at] = source[at]
    return kept


@numba.njit(inline="always")
def _append_unseen(tokens: Array, stamp: int, stamps: Array, kept: Array, start: int) -> int:
    count = np.uint64(start)
    for token in tokens:
        kept[count] = token
        count += np.uint64(stamps[token] != stamp)
        stamps[token] = stamp
    return int(count)


@numba.njit(cache=True, nogil=True)
def _distinct(excerpts: Array, bounds: Array, tokens: Array, offsets: Array) -> tuple[Array, Array, Array, Array]:
    near, far = np.empty(len(excerpts), np.uint16), np.empty(len(tokens), np.uint16)
    near_at, far_at = np.zeros_like(bounds), np.zeros_like(bounds)
    # Which document last held each token. One byte keeps the table in cache, for a clearing every 255 documents.
    stamps = np.empty(1 << 16, np.uint8)
    for document in range(len(bounds) - 1):
        stamp = np.uint8(document % 255 + 1)
        if stamp == 1:
            stamps[:] = 0
        part = excerpts[bounds[document] : bounds[document + 1]]
        near_at[document + 1] = _append_unseen(part, stamp, stamps, near, near_at[document])
        part = tokens[offsets[document] : offsets[document + 1]][OPENING:HORIZON]
        far_at[document + 1] = _append_unseen(part, stamp, stamps, far, far_at[document])
    return near[: near_at[-1]], near_at, far[: far_at[-1]], far_at


@numba.njit(cache=True, nogil=True)
def _pool(table: Array, tokens: Array, offsets: Array) -> Array:
    sums = np.empty((len(offsets) - 1, WIDTH), np.float32)
    for document in range(len(sums)):
        _sum_rows(table, tokens[offsets[document] : offsets[document + 1]], sums[document])
    return sums


@intrinsic
def _sum_rows(_: Any, table: Any, tokens: Any, total: Any) -> Any:
    """`total[:] = table[tokens].sum(0)`, in order. numba alone would add the columns one at a time."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, ids, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        stored = ir.VectorType(context.get_data_type(table.dtype), WIDTH)
        floats = ir.VectorType(ir.FloatType(), WIDTH)
        # Counts are added as integers, which is quicker.
        sums, add = (floats, builder.fadd) if stored == floats else (ir.VectorType(ir.IntType(32), WIDTH), builder.add)
        first = builder.bitcast(rows.data, stored.as_pointer())
        running = cgutils.alloca_once_value(builder, sums(None))
        with cgutils.for_range(builder, ids.nitems) as loop:
            token = builder.zext(builder.load(builder.gep(ids.data, [loop.index])), ir.IntType(64))
            # A cast to the type that a value already has does nothing.
            row = builder.zext(builder.load(builder.gep(first, [token]), align=1), sums)
            builder.store(add(builder.load(running), row), running)
        result = builder.uitofp(builder.load(running), floats)
        builder.store(result, builder.bitcast(out.data, floats.as_pointer()), align=1)

    return numba.void(table, tokens, total), generate
