"""The five promises, as properties of the plan and of the documents that follow it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.schedule import promises
from curriculum_pipeline.schedule.buckets import EASE, JUNK
from curriculum_pipeline.schedule.placement import Documents, Schedule
from curriculum_pipeline_tests.schedule.simulation import corpus, failures, formula, planned, run, seeds

alphas = st.sampled_from([0, 0.5, 1, 4, 10, 50])


@given(seeds, st.integers(1, 120), alphas, st.floats(0.01, 0.8))
def test_the_plan_spends_every_bucket_on_steps_of_equal_size(seed, steps, alpha, fade):
    table, shares = planned(corpus(seed, 500), steps, alpha=alpha, fade=fade)
    assert table.min() >= 0
    np.testing.assert_allclose(table.sum(axis=1), shares, atol=1e-9)
    np.testing.assert_allclose(table.sum(axis=0), 1 / steps)


@given(seeds, alphas)
def test_by_default_every_document_appears_once(seed, alpha):
    documents = corpus(seed, 300)
    seen, *_ = run(documents, alpha=alpha, seed=seed)
    assert sorted(seen.numbers) == list(range(300))
    assert np.array_equal(seen.lengths, documents.lengths[seen.numbers])


@given(seeds, st.floats(0.05, 4))
def test_a_budget_is_met_with_counts_that_differ_by_at_most_one(seed, passes):
    documents = corpus(seed, 300)
    budget = int(passes * documents.lengths.sum())
    seen, layout, _ = run(documents, tokens=budget, seed=seed)
    assert budget <= seen.lengths.sum() == layout.tokens <= budget + layout.shards
    assert np.ptp(np.bincount(seen.numbers, minlength=300)) <= 1
    assert np.array_equal(seen.lengths[:-1], documents.lengths[seen.numbers[:-1]])


@settings(max_examples=20)
@given(seeds)
def test_a_smaller_budget_is_a_uniform_subset(seed):
    documents = corpus(seed)
    seen, *_ = run(documents, tokens=int(documents.lengths.sum() // 5), seed=seed)
    for values in (EASE[documents.buckets], JUNK[documents.buckets], np.log(documents.lengths), np.arange(20_000)):
        assert abs(values[seen.numbers].mean() - values.mean()) <= 4.5 * values.std() / np.sqrt(len(seen.numbers))


@given(seeds, st.sampled_from([0, 0.5, 1]))
def test_the_opening_steps_have_the_formulas_mix(seed, alpha):
    table, shares = planned(corpus(seed, 2000), 51, alpha=alpha)
    for step in range(15):
        np.testing.assert_allclose(table[:, step] * 51, formula(shares, alpha * (1 - step / 15)), atol=1e-9)


@given(seeds, st.sampled_from([10, 50]))
def test_where_easy_text_runs_out_the_first_step_takes_all_that_the_ending_can_spare(seed, alpha):
    table, shares = planned(corpus(seed, 2000), 50, alpha=alpha)
    short = formula(shares, alpha) / 50 > 0.9 * shares
    np.testing.assert_allclose(table[short, 0], 0.9 * shares[short])
    assert (table[~short, 0] * 50 >= formula(shares, alpha)[~short] * (1 - 1e-9)).all()


@given(seeds, alphas)
def test_the_debt_is_repaid_evenly(seed, alpha):
    table, shares = planned(corpus(seed, 2000), 50, alpha=alpha)
    assert np.ptp(table[:, 15:45], axis=1).max() < 1e-12
    assert (table * 50 <= 1.5 * shares[:, None] + 1e-9)[:, 15:].all()


@given(seeds, st.integers(1, 120), alphas)
def test_the_last_tenth_has_the_corpus_mix(seed, steps, alpha):
    table, shares = planned(corpus(seed, 500), steps, alpha=alpha)
    for step in range(int(0.9 * steps), steps):
        np.testing.assert_allclose(table[:, step] * steps, shares)


@settings(max_examples=20)
@given(seeds)
def test_a_step_is_shuffled(seed):
    seen, *_ = run(corpus(seed), seed=seed)
    inside = np.diff(seen.steps) == 0
    for values in (seen.numbers, np.log(seen.lengths)):
        assert abs(np.corrcoef(values[1:][inside], values[:-1][inside])[0, 1]) < 0.04


@settings(max_examples=60)
@given(seeds, alphas, st.sampled_from([3, 40, 1000, 20_000]), st.sampled_from([None, 0.3, 2.5]))
def test_the_checks_pass_a_correct_run(seed, alpha, count, passes):
    documents = corpus(seed, count)
    budget = passes and int(passes * documents.lengths.sum())
    assert not failures(documents, *run(documents, alpha=alpha, seed=seed, tokens=budget))


def test_a_place_does_not_depend_on_how_the_corpus_is_split():
    documents = corpus(1, 1000)
    halves = [Documents(*(column[rows] for column in documents)) for rows in (slice(400, None), slice(400))]
    chosen = OrderSettings(tokens=100_000)
    whole, parted = Schedule.make(lambda: [documents], chosen), Schedule.make(lambda: halves, chosen)

    def places(schedule, parts):
        return {(slot, key) for placed in map(schedule.place, parts) for _, slot, key, _ in zip(*placed, strict=True)}

    assert places(whole, [documents]) == places(parted, halves)


class TestEachCheckFailsWhatBreaksItsPromise:
    documents = corpus(3, 60_000)

    @pytest.fixture
    def good(self):
        return run(self.documents)

    def reordered(self, seen, rows, by):
        order = np.arange(len(seen.steps))
        order[rows] = rows[np.lexsort(by)]
        return promises.Seen(seen.numbers[order], seen.buckets[order], seen.lengths[order], seen.steps, seen.difficulty)

    def test_one_document_in_place_of_another(self, good):
        seen, layout, chosen = good
        seen.numbers[7] = seen.numbers[8]
        assert failures(self.documents, seen, layout, chosen, np.ones(60_000, int)) == {"exactly_once"}
        assert failures(self.documents, seen, layout, chosen) == {"exactly_once"}

    def test_a_plain_shuffle(self, good):
        assert "opening_mix" in failures(self.documents, run(self.documents, alpha=0)[0], *good[1:])

    @pytest.mark.parametrize(("first", "last", "promise"), [(15, 45, "middle_mix"), (45, 50, "ending_mix")])
    def test_a_stage_that_ends_on_its_hardest_text(self, good, first, last, promise):
        seen, *rest = good
        rows = np.flatnonzero((seen.steps >= first) & (seen.steps < last))
        noisy = np.random.default_rng(0).normal(-EASE[seen.buckets[rows]], 4)
        assert promise in failures(self.documents, self.reordered(seen, rows, [noisy]), *rest)

    @pytest.mark.parametrize("trait", ["numbers", "lengths", "buckets"])
    def test_a_step_that_is_sorted(self, good, trait):
        seen, *rest = good
        rows = np.flatnonzero(seen.steps == 20)
        assert failures(self.documents, self.reordered(seen, rows, [getattr(seen, trait)[rows]]), *rest) == {
            "inner_order"
        }
