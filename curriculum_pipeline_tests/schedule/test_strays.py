import numpy as np
import pytest

from curriculum_pipeline.ragged import offsets_of
from curriculum_pipeline.schedule.buckets import EASE, JUNK, JUNK_LEVELS, LEVELS
from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.schedule.strays import PlannedMix, supply_of
from curriculum_pipeline_tests.schedule import simulation


def verdicts(seed, schedule, passes=1, count=20_000, spoil=None, **options):
    """Of every shard of a simulated run. `spoil` gives other buckets for the documents of a shard."""
    documents = simulation.corpus(seed, count)
    if STRATEGIES[schedule].ranked:
        ranks = (-EASE[documents.buckets]).argsort(kind="stable").argsort()
        documents = documents._replace(buckets=ranks * LEVELS // count)
    budget = {"tokens": int(passes * documents.lengths.sum())} if passes != 1 else {}
    difficulty = documents.buckets if schedule == "sorted" else None
    seen, layout, chosen = simulation.run(documents, difficulty, schedule=schedule, seed=seed, **budget, **options)
    by_step = np.bincount(seen.steps, seen.lengths, layout.steps).astype(int)
    plan = PlannedMix(supply_of(documents.buckets, documents.lengths), by_step.tolist(), layout, chosen)
    starts = offsets_of(seen.lengths)[:-1]
    edges = np.searchsorted(starts, layout.cuts(offsets_of(by_step)))
    shards = [slice(*edges[at : at + 2]) for at in range(layout.shards)]
    buckets = [seen.buckets[rows] for rows in shards]
    if spoil:
        buckets[spoil[0]] = spoil[1](buckets[spoil[0]].copy(), seen.buckets)
    return [
        plan.judge("", starts[rows], own, seen.lengths[rows]).verdict for rows, own in zip(shards, buckets, strict=True)
    ]


def flagged(*arguments, **options):
    return [number for number, verdict in enumerate(verdicts(*arguments, **options)) if not verdict.passed]


@pytest.mark.parametrize("schedule", STRATEGIES)
def test_no_shard_of_a_correct_run_is_flagged(schedule):
    for seed in range(9):
        passes, count = (1, 0.4, 2.5)[seed % 3], (400, 4000, 20_000)[seed // 3]
        assert flagged(seed, schedule, passes, count, steps=20) == []


def test_the_errors_are_standard_ones():
    """Too wide an error would pass every shard, whatever it held."""
    errors = np.array([verdict.errors for seed in range(6) for verdict in verdicts(seed, "pacing", 0.1, 60_000)])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("schedule", sorted(set(STRATEGIES) - {"random"}))
def test_a_first_shard_with_the_mix_of_the_whole_run_is_flagged(schedule):
    def shuffled_in(own, run):
        return np.random.default_rng(0).choice(run, len(own))

    assert flagged(3, schedule, count=60_000, steps=20, spoil=(0, shuffled_in)) == [0]


def test_a_spike_of_junk_is_flagged_though_the_ease_is_right():
    def with_junk(own, _):
        own[::3] = own[::3] // JUNK_LEVELS * JUNK_LEVELS + JUNK.argmax()
        return own

    found = verdicts(3, "random", count=60_000, spoil=(31, with_junk))
    assert [number for number, verdict in enumerate(found) if not verdict.passed] == [31]
    assert found[31].detail.startswith("mean junk")


def test_more_shards_are_allowed_more():
    few, many = (verdicts(0, "random", steps=steps)[0].limit for steps in (3, 100))
    assert few < many
