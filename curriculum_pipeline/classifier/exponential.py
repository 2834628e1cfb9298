"""An exponential made of sums and products, which round alike on every processor. A library's does not."""

import numba
import numpy as np

from curriculum_pipeline.ragged import Array

LIMIT = 40.0


def exp(powers: Array) -> Array:
    """Exact to about float32's precision. Powers are clipped to `LIMIT`, far beyond any odds that matter."""
    return _exp(powers.ravel()).reshape(powers.shape)


def sigmoid(log_odds: Array) -> Array:
    return 1 / (1 + exp(-log_odds))


@numba.njit(cache=True, nogil=True)
def _exp(powers: Array) -> Array:
    result = np.empty_like(powers)
    for at in range(len(powers)):
        small = min(max(powers[at], -LIMIT), LIMIT) / 4096
        value = 1 + small * (1 + small * (1 / 2 + small * (1 / 6 + small * (1 / 24))))
        for _ in range(12):
            value *= value
        result[at] = value
    return result
