"""Randomness as a pure function of a seed and a thing's identity, so that no worker or order can change it."""

from collections.abc import Callable, Iterable

import numpy as np
import xxhash

from curriculum_pipeline.ragged import Array

TOP = 2**64 - 1


def mix(values: Array) -> Array:
    """Scramble 64-bit values one to one, with SplitMix64's finalizer."""
    values = values.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values ^ (values >> np.uint64(31))


def draw(identities: Array, seed: int, purpose: str) -> Array:
    """A uniform 64-bit key for each identity, independent between seeds and between purposes."""
    return mix(identities.astype(np.uint64) ^ np.uint64(xxhash.xxh3_64_intdigest(purpose.encode(), seed)))


def fraction(keys: Array) -> Array:
    return (keys >> np.uint64(11)) / 2**53


def crossing(chunks: Callable[[], Iterable[tuple[Array, Array]]], target: int) -> tuple[int, int]:
    """Take (key, weight) pairs in key order: the key at which the weights reach `target`, and the weight below it.

    It reads the chunks twice and holds only the 65,536th of them that shares the answer's leading bits.
    """
    shift = np.uint64(48)
    totals = np.zeros(1 << 16, np.int64)
    for keys, weights in chunks():
        np.add.at(totals, keys >> shift, weights)
    leading = int(np.searchsorted(totals.cumsum(), target))
    near = [(keys[inside], weights[inside]) for keys, weights in chunks() for inside in [keys >> shift == leading]]
    keys, weights = (np.concatenate(column) for column in zip(*near, strict=True))
    below, order = totals[:leading].sum(), keys.argsort()
    key = keys[order][np.searchsorted(below + weights[order].cumsum(), target)]
    return int(key), int(below + weights[keys < key].sum())
