"""Many sequences in one flat array: the shape in which text and tokens reach the compiled kernels."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np
import xxhash
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
STRIDE = 16


def offsets_of(lengths: ArrayLike) -> Array:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


@dataclass(frozen=True)
class Ragged:
    """Sequence `i` is `values[offsets[i]:offsets[i + 1]]`. Offsets are int64 and start at 0."""

    values: Array
    offsets: Array

    @classmethod
    def from_bytes(cls, items: Sequence[bytes]) -> Self:
        return cls(np.frombuffer(b"".join(items), np.uint8), offsets_of([len(item) for item in items]))

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> Self:
        return cls.from_bytes([text.encode() for text in texts])

    @classmethod
    def join(cls, chunks: Sequence[Self]) -> Self:
        lengths = np.concatenate([chunk.lengths for chunk in chunks])
        return cls(np.concatenate([chunk.values for chunk in chunks]), offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Array]:
        bounds = self.offsets.tolist()
        return (self.values[start:stop] for start, stop in itertools.pairwise(bounds))

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def slice(self, start: int, stop: int) -> Self:
        offsets = self.offsets[start : stop + 1]
        return type(self)(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, rows: Array, lengths: Array | None = None) -> Self:
        """These rows, or the first `lengths` values of each."""
        if lengths is None:
            lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = offsets_of(lengths)
        values = np.empty(offsets[-1], self.values.dtype)
        copy_runs(values, offsets[:-1], self.values, self.offsets[rows], lengths)
        return type(self)(values, offsets)

    def views(self) -> Iterator[memoryview]:
        """The bytes of each sequence, for libraries that take one at a time."""
        memory, bounds = self.values.view(np.uint8).data, (self.offsets * self.values.itemsize).tolist()
        return map(memory.__getitem__, map(slice, bounds, bounds[1:]))

    def hashes(self) -> Array:
        return np.fromiter(map(xxhash.xxh3_64_intdigest, self.views()), np.uint64, len(self))

    def texts(self) -> list[str]:
        return [str(view, errors="replace") for view in self.views()]


def runs_of(lengths: Array, size: int) -> Iterator[slice]:
    """Consecutive rows whose lengths add up to about `size`."""
    starts = offsets_of(lengths)[:-1] // size
    bounds = [0, *(np.flatnonzero(np.diff(starts)) + 1).tolist(), len(lengths)]
    return (slice(start, stop) for start, stop in itertools.pairwise(bounds) if stop > start)


def read_only(array: Array) -> Array:
    """numba compiles once for writable arrays and again for read-only ones, so kernels get only the latter."""
    view = array.view()
    view.flags.writeable = False
    return view


@intrinsic
def _move(_context, target, at, source, start, count):  # type: ignore[no-untyped-def]
    """`target[at:at + count] = source[start:start + count]` as one memcpy, which numba's own slicing is not."""

    def emit(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        def address(index):  # type: ignore[no-untyped-def]
            array = context.make_array(signature.args[index])(context, builder, arguments[index])
            return builder.gep(array.data, [arguments[index + 1]])

        cgutils.raw_memcpy(builder, address(0), address(2), arguments[4], target.dtype.bitwidth // 8)

    return numba.void(target, numba.int64, source, numba.int64, numba.int64), emit


def copy_runs(target: Array, places: Array, source: Array, starts: Array, lengths: Array) -> None:
    """Copy `lengths[i]` values from `starts[i]` of the source to `places[i]` of the target."""
    places, starts, lengths = (np.array(array, np.int64) for array in (places, starts, lengths))
    inside = (np.minimum(places, starts) >= 0) & (places + lengths <= len(target)) & (starts + lengths <= len(source))
    if target.dtype != source.dtype or not (inside | (lengths <= 0)).all():
        raise IndexError("a run lies outside its array")
    _copy_runs(target, places, read_only(source), starts, lengths)


@numba.njit(cache=True, nogil=True)
def _copy_runs(target: Array, places: Array, source: Array, starts: Array, lengths: Array) -> None:
    for run in range(len(lengths)):
        if lengths[run] > 0:
            _move(target, places[run], source, starts[run], lengths[run])


def gather(pieces: Ragged, indices: Ragged) -> Ragged:
    """Join the bytes of `pieces[i]` for every `i` of each sequence in `indices`."""
    if indices.values.max(initial=0) >= len(pieces):
        raise IndexError("no such piece")
    padded = np.concatenate([pieces.values, np.zeros(STRIDE, np.uint8)])
    starts = pieces.offsets.astype(np.int32)
    return Ragged(*_gather(padded, starts, read_only(indices.values), read_only(indices.offsets)))


@numba.njit(cache=True, nogil=True)
def _gather(pieces: Array, starts: Array, indices: Array, offsets: Array) -> tuple[Array, Array]:
    """Nearly every piece fits one fixed-size copy, whose excess the next piece overwrites."""
    total, ends = 0, starts[1:]
    for index in indices:
        total += ends[index] - starts[index]
    joined = np.empty(total + STRIDE, np.uint8)
    bounds = np.zeros(len(offsets), np.int64)
    at = 0
    for row in range(len(offsets) - 1):
        for index in indices[offsets[row] : offsets[row + 1]]:
            length = ends[index] - starts[index]
            _move(joined, at, pieces, starts[index], STRIDE)
            if length > STRIDE:
                _move(joined, at, pieces, starts[index], length)
            at += length
        bounds[row + 1] = at
    return joined[:total], bounds
