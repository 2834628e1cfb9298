import numpy as np

from curriculum_pipeline.corpus.holdout import Side, Split
from curriculum_pipeline.draws import mix


def held_tokens(share, tokens_each):
    part = {"text_hash": mix(np.arange(200_000)), "tokens": np.full(200_000, tokens_each - 1)}
    return tokens_each * np.sum(Split.holding_out(share, 42, lambda: [part]).sides(part) == Side.held_out)


def test_the_default_is_half_a_percent():
    assert 90_000 < held_tokens(None, 100) < 110_000


def test_the_default_stops_at_10m_tokens_and_a_given_share_does_not():
    assert held_tokens(None, 30_000) == 9_990_000
    assert held_tokens(0.005, 30_000) > 25_000_000
    assert held_tokens(0, 30_000) == 0
