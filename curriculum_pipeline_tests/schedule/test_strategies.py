"""The shape of every other schedule, from signals to the order of the documents."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from curriculum_pipeline import UserError
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.draws import mix
from curriculum_pipeline.schedule.buckets import EASE, histogram
from curriculum_pipeline.schedule.placement import Documents
from curriculum_pipeline.schedule.rating import Rater
from curriculum_pipeline.schedule.strategies import STRATEGIES, table_for
from curriculum_pipeline.signals.choice import parse_signal
from curriculum_pipeline_tests.schedule.simulation import corpus, failures, formula, run, seeds

RUBRIC = Rubric.load()
few = settings(max_examples=10)


def signals(seed, count=20_000):
    rng = np.random.default_rng(seed)
    tokens = rng.lognormal(6, 0.7, count).astype(int) + 1
    return {
        "identity": mix(np.arange(count) + seed * count),
        "tokens": tokens,
        "bytes": tokens * 4,
        "score": rng.normal(5, 1.5, count).clip(0, 10),
        "junk": rng.random(count) ** 8,
        "flesch_reading_ease": np.where(rng.random(count) < 0.01, -5000, rng.normal(50, 18, count).round(1)),
        "mtld": rng.gamma(8, 10, count),
        "compression_ratio": np.log(tokens) / 3 + rng.normal(0, 0.1, count),
    }


class Ordered(NamedTuple):
    rows: np.ndarray
    steps: np.ndarray
    lengths: np.ndarray
    quantiles: np.ndarray  # The share of the corpus's tokens that is easier, worked out here.
    copies: np.ndarray
    failures: set

    def share(self, where):
        return self.lengths[where].sum() / self.lengths.sum()


def ordered(part, signal="mtld", passes=None, **options):
    lengths = part["tokens"] + 1
    options |= {"tokens": passes and int(passes * lengths.sum()) + 1}
    difficulty, buckets = Rater([part], parse_signal(signal, RUBRIC), OrderSettings(**options), RUBRIC).rate(part)
    documents = Documents(part["identity"], buckets, lengths)
    seen, layout, chosen = run(documents, difficulty, **options)
    quantiles, order = np.empty(len(lengths)), part["mtld"].argsort()
    quantiles[order] = lengths[order].cumsum() / lengths.sum()
    rows, copies = seen.numbers, np.bincount(seen.numbers, minlength=len(lengths))
    whole = slice(-1 if passes or copies.max() > 1 else None)  # The last document may be cut, and out of place.
    broken = failures(documents, seen, layout, chosen)
    return Ordered(rows[whole], seen.steps[whole], seen.lengths[whole], quantiles[rows][whole], copies, broken)


@pytest.mark.parametrize("schedule", STRATEGIES)
@settings(max_examples=15)
@given(
    seeds,
    st.sampled_from([40, 700, 20_000]),
    st.sampled_from([None, 0.3, 2.5]),
    st.sampled_from(["mtld", "learnability"]),
)
def test_every_schedule_passes_its_checks_and_spreads_copies_evenly(schedule, seed, count, passes, signal):
    result = ordered(signals(seed, count), signal, passes, schedule=schedule, seed=seed)
    assert not result.failures
    if schedule not in ("resample", "hybrid"):
        assert set(result.copies) <= ({int(passes), int(passes) + 1} if passes else {1})


@pytest.mark.parametrize("schedule", STRATEGIES)
def test_every_schedule_copes_with_equal_and_null_signals(schedule):
    for value in (3.0, np.nan):
        result = ordered(signals(1, 5000) | {"mtld": np.full(5000, value)}, schedule=schedule)
        assert not result.failures
        assert np.bincount(result.steps, result.lengths).max() < 2 * result.lengths.sum() / 50


@few
@given(seeds)
def test_random_has_no_trend(seed):
    result = ordered(signals(seed), schedule="random", seed=seed)
    assert abs(spearmanr(np.arange(20_000), result.quantiles).statistic) < 0.03


@few
@given(seeds, st.sampled_from([300, 50_000]))
def test_sorted_is_strictly_easy_to_hard_with_nulls_last(seed, count):
    part = signals(seed, count)
    part["flesch_reading_ease"][:7] = np.nan
    rows = ordered(part, "flesch_reading_ease", schedule="sorted").rows
    assert (np.diff(part["flesch_reading_ease"][rows[:-7]]) <= 0).all()
    assert sorted(rows[-7:]) == list(range(7))


@pytest.mark.parametrize(("pacing", "power"), [("linear", 1), ("sqrt", 0.5), ("quadratic", 2)])
@few
@given(seeds, st.sampled_from([None, 0.2]))
def test_pacing_reaches_its_quantile_unless_the_supply_forces_more(pacing, power, seed, passes):
    result = ordered(signals(seed), passes=passes, schedule="pacing", pacing=pacing, steps=10)
    for step in range(10):
        progress = (step + 1) / 10
        reached = max(progress**power, progress * (passes or 1))
        assert reached - 0.02 < result.quantiles[result.steps == step].max() < reached + 0.005
        assert result.share(result.steps == step) == pytest.approx(0.1, abs=0.025)


@few
@given(seeds, st.integers(2, 8))
def test_interleaved_sweeps_the_whole_range_each_time(seed, sweeps):
    result = ordered(signals(seed), schedule="interleaved", sweeps=sweeps, steps=5 * sweeps)
    for step in range(5 * sweeps):
        inside = result.quantiles[result.steps == step]
        assert (inside.min(), inside.max()) == pytest.approx((step % 5 / 5, (step % 5 + 1) / 5), abs=0.01)


@pytest.mark.parametrize(("stages", "edges"), [(None, (0.3, 0.7)), ("tertiles", (1 / 3, 2 / 3)), ("1/1/8", (0.1, 0.2))])
@few
@given(seeds)
def test_stages_take_their_shares_in_turn(stages, edges, seed):
    result = ordered(signals(seed), schedule="stages", stages=stages)
    clear = np.abs(result.quantiles[:, None] - edges).min(axis=1) > 0.001
    classes = np.searchsorted(edges, result.quantiles[clear])
    assert (np.diff(classes) >= 0).all()
    assert abs(spearmanr(np.arange(np.sum(classes == 2)), result.quantiles[clear][classes == 2]).statistic) < 0.06


@pytest.mark.parametrize(
    ("signal", "bands", "classify"),
    [
        ("flesch_reading_ease", None, lambda value: (value < 60) * 1 + (value < 30)),
        ("compression_ratio", None, lambda value: (value >= 1.5) * 1 + (value >= 2.5)),
        ("mtld", "50/900", lambda value: (value >= 50) * 1),
    ],
)
@few
@given(seeds)
def test_fixed_bands_are_exact(signal, bands, classify, seed):
    part = signals(seed)
    result = ordered(part, signal, schedule="stages", stages="bands", bands=bands)
    assert (np.diff(classify(part[signal][result.rows])) >= 0).all()


@few
@given(seeds)
def test_hybrid_reviews_the_harder_halves_and_misses_nothing(seed):
    result = ordered(signals(seed), schedule="hybrid", steps=12)
    stages = np.searchsorted([2, 5], result.steps, "right")
    assert [result.share(stages == stage) for stage in range(3)] == pytest.approx([2 / 12, 3 / 12, 7 / 12], abs=0.01)
    edges = np.array([0.15, 0.3, 0.5, 0.7])
    clear = np.abs(result.quantiles[:, None] - edges).min(axis=1) > 0.002
    fifths = np.searchsorted(edges, result.quantiles)
    assert [set(fifths[clear & (stages == stage)]) for stage in range(3)] == [{0, 1}, {1, 2, 3}, {1, 3, 4}]
    assert result.copies.min() == 1


@few
@given(seeds)
def test_warmup_is_quadratic_for_a_tenth_and_then_random(seed):
    result = ordered(signals(seed), schedule="warmup")
    reached = [result.quantiles[result.steps == step].max() for step in range(5)]
    assert reached == pytest.approx([0.04, 0.16, 0.36, 0.64, 1], abs=0.02)
    assert result.share(result.steps < 5) == pytest.approx(0.1, abs=0.015)
    later = result.quantiles[result.steps >= 5]
    assert abs(spearmanr(np.arange(len(later)), later).statistic) < 0.03


@given(seeds, st.booleans())
def test_resample_follows_the_formula_to_the_last_step(seed, no_repeats):
    documents = corpus(seed, 2000)
    tokens = histogram(documents.buckets, documents.lengths)
    chosen = OrderSettings(schedule="resample", alpha=1, no_repeats=no_repeats)
    table = tokens[:, None] * table_for(tokens, 11, tokens.sum() / 10, chosen).rates
    for step in range(11):
        np.testing.assert_allclose(table[:, step] / table[:, step].sum(), formula(tokens, 1 - step / 10), atol=1e-9)


@few
@given(seeds)
def test_resample_draws_with_replacement_unless_told_not_to(seed):
    documents = corpus(seed)
    seen, *_ = run(documents, schedule="resample", alpha=0, seed=seed)
    assert np.mean(np.bincount(seen.numbers, minlength=20_000) == 0) == pytest.approx(1 / np.e, abs=0.04)

    budget = int(0.6 * documents.lengths.sum())
    result = run(documents, schedule="resample", no_repeats=True, alpha=10, tokens=budget, seed=seed)
    assert np.bincount(result[0].numbers).max() == 1
    assert EASE[result[0].buckets].mean() > EASE[documents.buckets].mean()
    assert not failures(documents, *result)
    with pytest.raises(UserError, match="--tokens below"):
        run(documents, schedule="resample", no_repeats=True)


@pytest.mark.parametrize("schedule", ["stages", "pacing", "sorted"])
def test_the_checks_fail_a_shuffle_passed_off_as_another_schedule(schedule):
    part = signals(5)
    chosen = OrderSettings(schedule=schedule)
    difficulty, buckets = Rater([part], parse_signal("mtld", RUBRIC), chosen, RUBRIC).rate(part)
    documents = Documents(part["identity"], buckets, part["tokens"] + 1)
    seen, layout, _ = run(documents, difficulty, schedule="random")
    broken = failures(documents, seen, layout, chosen)
    assert broken == {"opening_mix", "middle_mix", "ending_mix", *["inner_order"] * (schedule == "sorted")}


def test_compression_ratio_is_ranked_among_documents_of_like_length():
    part = signals(2)
    position = ordered(part, "compression_ratio", schedule="sorted").rows.argsort()
    assert spearmanr(part["compression_ratio"], part["tokens"]).statistic > 0.85
    assert abs(spearmanr(position, part["tokens"]).statistic) < 0.03
    assert spearmanr(position, part["compression_ratio"] - np.log(part["tokens"]) / 3).statistic > 0.97


def test_a_mix_weighs_ranks_and_not_values():
    part = signals(3)
    position = ordered(part, "3*mtld + flesch_reading_ease", schedule="sorted").rows.argsort()
    agreement = [spearmanr(position, part[name]).statistic for name in ("mtld", "flesch_reading_ease")]
    assert agreement == pytest.approx([3 / 10**0.5, -1 / 10**0.5], abs=0.04)


def test_ranks_do_not_depend_on_how_the_corpus_is_split():
    part, terms, chosen = signals(4, 80_000), parse_signal("mtld+compression_ratio", RUBRIC), OrderSettings()
    parts = [{name: values[start::3] for name, values in part.items()} for start in (2, 0, 1)]
    whole, parted = (Rater(given, terms, chosen, RUBRIC).rate(part) for given in ([part], parts))
    np.testing.assert_array_equal(whole, parted)
