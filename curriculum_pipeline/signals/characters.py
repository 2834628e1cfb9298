"""Unicode as the word-counting kernels see it.

The table ships with the package, so that scores do not vary with the Unicode version of the user's Python.

A kernel names a word by a rolling hash: for each character, `word = (word << shift) + code`. A letter shifts by
1, a character that is ignored by 0, and a separator by 63, which clears the hash because every code is even.
One formula for all three spares a mispredicted branch at every word.
"""

from pathlib import Path

import numba
import numpy as np

from curriculum_pipeline.ragged import Array

TABLES = Path(__file__).with_name("tables.npz")
POINTS = 0x32400  # Beyond lie only tags and private use, which all count as the last entry does.
SEPARATOR = 63
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def members(characters: str) -> Array:
    table = np.zeros(POINTS, np.bool_)
    table[[ord(character) for character in characters]] = True
    return table


def rolling_hash(lower: Array, letters: Array, separators: Array) -> tuple[Array, Array]:
    """The shift and the code of each code point. Case is folded."""
    codes = (lower.astype(np.uint64) + np.uint64(1)) * GOLDEN
    for _ in range(2):
        codes = (codes ^ (codes >> np.uint64(31))) * GOLDEN
    shifts = np.where(separators, SEPARATOR, letters).astype(np.uint8)
    return shifts, np.where(letters, codes & ~np.uint64(1), np.uint64(0))


@numba.njit(inline="always")
def decode(text: Array, at: np.uint64, stop: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The code point whose first byte, not ASCII, is at `at`, and where its last byte is. Any bytes are safe."""
    lead = text[at]
    more = 3 if lead >= 0xF0 else 2 if lead >= 0xE0 else 1
    if lead < 0xC0 or at + np.uint64(more) >= stop:
        return np.uint64(0xFFFD), at
    point = np.int64(lead & (0x3F >> more))
    for _ in range(more):
        at += np.uint64(1)
        point = (point << 6) | (text[at] & 0x3F)
    return np.uint64(min(int(point), POINTS - 1)), at
