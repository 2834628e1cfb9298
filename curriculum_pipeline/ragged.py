"""Many sequences in one flat array: the shape in which text and tokens reach the compiled kernels."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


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

    def texts(self) -> list[str]:
        return [item.tobytes().decode(errors="replace") for item in self]


def read_only(array: Array) -> Array:
    """numba compiles once for writable arrays and again for read-only ones, so kernels get only the latter."""
    view = array.view()
    view.flags.writeable = False
    return view


def gather(pieces: Ragged, indices: Ragged) -> Ragged:
    """Join `pieces[i]` for every `i` of each sequence in `indices`. Tuned for pieces of a few bytes."""
    lengths = pieces.lengths
    padded = np.concatenate([pieces.values, np.zeros(8, np.uint8)])
    return Ragged(*_gather(padded, pieces.offsets, lengths, read_only(indices.values), read_only(indices.offsets)))


@numba.njit(cache=True, nogil=True)
def _gather(pieces: Array, starts: Array, lengths: Array, indices: Array, offsets: Array) -> tuple[Array, Array]:
    total = 0
    for index in indices:
        total += lengths[index]
    joined = np.empty(total, np.uint8)
    bounds = np.zeros(len(offsets), np.int64)
    at = 0
    for row in range(len(offsets) - 1):
        for index in indices[offsets[row] : offsets[row + 1]]:
            for step in range(lengths[index]):
                joined[at + step] = pieces[starts[index] + step]
            at += lengths[index]
        bounds[row + 1] = at
    return joined, bounds
