"""From a document's tokens to sums of per-token rows. These kernels trust every id to be inside its table."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from curriculum_pipeline.ragged import Array, Ragged, offsets_of, read_only

# About 1,000 and 500 characters of web text, which is what a labeler is shown.
OPENING = 224
MIDDLE = 112
# A row of float32 fills one cache line.
WIDTH = 16


def excerpt(tokens: Ragged) -> Ragged:
    """The opening of each document, and a stretch from its middle."""
    offsets = offsets_of(np.minimum(tokens.lengths, OPENING + MIDDLE))
    return Ragged(_excerpt(read_only(tokens.values), read_only(tokens.offsets), offsets), offsets)


def distinct(tokens: Ragged) -> Ragged:
    """Each document's tokens, without repeats."""
    return Ragged(*_distinct(read_only(tokens.values), read_only(tokens.offsets)))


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


@numba.njit(cache=True, nogil=True)
def _distinct(tokens: Array, offsets: Array) -> tuple[Array, Array]:
    kept = np.empty(len(tokens), np.uint16)
    bounds = np.zeros(len(offsets), np.int64)
    last_seen_in = np.full(1 << 16, -1, np.int32)
    count = np.uint64(0)
    for document in range(len(offsets) - 1):
        for token in tokens[offsets[document] : offsets[document + 1]]:
            kept[count] = token
            count += np.uint64(last_seen_in[token] != document)
            last_seen_in[token] = document
        bounds[document + 1] = count
    return kept[:count], bounds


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
        first = builder.bitcast(rows.data, stored.as_pointer())
        running = cgutils.alloca_once_value(builder, floats(None))
        with cgutils.for_range(builder, ids.nitems) as loop:
            token = builder.zext(builder.load(builder.gep(ids.data, [loop.index])), ir.IntType(64))
            row = builder.load(builder.gep(first, [token]), align=1)
            row = row if stored == floats else builder.uitofp(row, floats)
            builder.store(builder.fadd(builder.load(running), row), running)
        builder.store(builder.load(running), builder.bitcast(out.data, floats.as_pointer()), align=1)

    return numba.void(table, tokens, total), generate
