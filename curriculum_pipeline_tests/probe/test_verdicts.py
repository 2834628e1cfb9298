import numpy as np
import pytest
from scipy import stats

from curriculum_pipeline.probe.verdicts import compare, judge_claim, tokens_to_reach


def share_of_probes(verdicts, effects, spreads, trials=600):
    """In which any arm gets one of these verdicts. The first weights of a seed move all arms alike."""
    rng, hits = np.random.default_rng(0), 0
    for _ in range(trials):
        losses = 5 + rng.normal(0, 5, 3) + rng.normal(effects, spreads, (3, len(effects))).T
        hits += any(comparison.verdict in verdicts for comparison in compare(losses))
    return hits / trials


@pytest.mark.parametrize(("spreads", "most"), [([1, 1], 0.07), ([1] * 6, 0.06), ([1, 1, 1, 1, 1, 4], 0.08)])
def test_arms_that_do_not_differ_seldom_get_a_verdict(spreads, most):
    assert 0.005 < share_of_probes({"better", "worse"}, [0] * len(spreads), spreads) < most


def test_a_real_difference_is_found_with_its_sign():
    assert share_of_probes({"better"}, [0, 0, 0, 0, -5], 1, 200) > 0.9
    assert share_of_probes({"worse"}, [0, 0, 0, 0, 5], 1, 200) > 0.9


def test_two_arms_are_a_paired_t_test():
    losses = np.random.default_rng(1).normal(size=(2, 5))
    (ours,), theirs = compare(losses), stats.ttest_rel(losses[1], losses[0])
    assert ours.p == pytest.approx(theirs.pvalue)
    assert [ours.difference - ours.margin, ours.difference + ours.margin] == pytest.approx(theirs.confidence_interval())


def test_identical_runs_are_within_noise():
    assert [comparison.verdict for comparison in compare(np.full((3, 2), 4.0))] == ["within noise"] * 2


@pytest.mark.parametrize(
    ("baseline", "filtered", "noise", "met"),
    [
        (30, 27, 1e-4, (True, True)),
        (30, 29, 1e-4, (True, False)),
        (300, 297, 1e-4, (False, True)),
        (30, 27, 0.2, (False, False)),
        (27, 30, 1e-4, (False, False)),
    ],
)
def test_each_part_of_the_claim_needs_its_size_and_a_verdict(baseline, filtered, noise, met):
    losses = np.log([[baseline] * 3, [filtered] * 3]) + np.array([[0, 0, 0], [-noise, 0, noise]])
    claim = judge_claim(np.log(baseline), compare(losses)[0])
    assert (claim.share_met, claim.points_met) == met
    assert (claim.points_lower, claim.share_lower) == pytest.approx((baseline - filtered, 1 - filtered / baseline))


def test_tokens_to_a_loss_are_those_of_the_first_crossing():
    tokens, losses = np.array([10, 20, 30, 40]), np.array([5, 3, 4, 2])
    assert [tokens_to_reach(tokens, losses, target) for target in (6, 3.5, 2, 1)] == [10, 18, 40, None]
