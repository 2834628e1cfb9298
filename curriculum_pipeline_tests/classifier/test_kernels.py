import numpy as np
import pytest

from curriculum_pipeline.classifier.exponential import exp
from curriculum_pipeline.classifier.pooling import HORIZON, MIDDLE, OPENING, WIDTH, distinct_tokens, excerpt, pool
from curriculum_pipeline.ragged import Ragged, offsets_of

LENGTHS = [0, 1, OPENING, OPENING + 1, OPENING + MIDDLE, OPENING + MIDDLE + 1, 0, 600, HORIZON + 1, 9000, *[300] * 600]
TOKENS = Ragged(np.random.default_rng(0).integers(3000, size=sum(LENGTHS), dtype=np.uint16), offsets_of(LENGTHS))


def test_an_excerpt_is_the_opening_and_the_middle():
    for document, kept in zip(TOKENS, excerpt(TOKENS), strict=True):
        middle = max(OPENING, (len(document) - MIDDLE) // 2)
        assert kept.tolist() == [*document[:OPENING], *document[middle : middle + MIDDLE]]


def test_each_word_is_listed_once():
    excerpts = excerpt(TOKENS)
    for document, kept, near, far in zip(TOKENS, excerpts, *distinct_tokens(excerpts, TOKENS), strict=True):
        assert sorted(near) == sorted(set(kept))
        assert sorted(far) == sorted(set(document[:HORIZON]) - set(kept))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_pooling_sums_rows(dtype):
    table = np.random.default_rng(1).integers(256, size=(3000, WIDTH)).astype(dtype)
    assert np.array_equal(pool(table, TOKENS), [table[document].sum(0) for document in TOKENS])


def test_the_exponential_is_numpys():
    powers = np.linspace(-40, 40, 10_001, dtype=np.float32)
    np.testing.assert_allclose(exp(powers), np.exp(powers), rtol=1e-6)
