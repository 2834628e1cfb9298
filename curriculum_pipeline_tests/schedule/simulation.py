"""Schedules run on made-up documents, with no files."""

import numpy as np
from hypothesis import strategies as st

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.draws import mix
from curriculum_pipeline.schedule import promises
from curriculum_pipeline.schedule.buckets import EASE, JUNK, JUNK_LEVELS, histogram
from curriculum_pipeline.schedule.placement import Documents, Schedule, stream_order
from curriculum_pipeline.schedule.strategies import table_for

seeds = st.integers(0, 2**32)


def corpus(seed, count=20_000):
    """Like the web: most text is middling, junk is hard, and lengths have a long tail."""
    rng = np.random.default_rng(seed)
    junk = rng.random(count) < rng.uniform(0, 0.3)
    ease = np.where(junk, rng.normal(2, 1, count), rng.normal(rng.uniform(3, 7), rng.uniform(0.2, 2), count))
    buckets = np.rint(ease.clip(0, 10) * 10).astype(int) * JUNK_LEVELS + junk * (JUNK_LEVELS - 1)
    lengths = rng.lognormal(6, rng.uniform(0.3, 1.5), count).astype(int) + 2
    return Documents(mix(np.arange(count) + seed * count), buckets, lengths)


def planned(documents, steps, **options):
    """Each step's share of the run by bucket, and the corpus's."""
    tokens = histogram(documents.buckets, documents.lengths)
    shares = tokens / tokens.sum()
    return shares[:, None] * table_for(tokens, steps, tokens.sum(), OrderSettings(**options)).rates, shares


def run(documents, difficulty=None, **options):
    chosen = OrderSettings(**options)
    schedule = Schedule.make(lambda: [documents], chosen)
    placed = schedule.place(documents)
    difficulty = -EASE[documents.buckets] if difficulty is None else difficulty
    order = stream_order(placed.slots, placed.keys, difficulty[placed.documents] if chosen.strict else None)
    rows = placed.documents[order]
    seen = promises.Seen(rows, documents.buckets[rows], placed.lengths[order], placed.slots[order], difficulty[rows])
    return seen, schedule.layout, chosen


def failures(documents, seen, layout, chosen, copies=None):
    count = len(documents.lengths)
    copies = np.bincount(seen.numbers, minlength=count) if copies is None else copies
    listed = promises.Listed(np.arange(count), documents.buckets, documents.lengths, copies)
    return {verdict.promise for verdict in promises.check([listed], [seen], layout, chosen) if not verdict.passed}


def formula(shares, power):
    weights = shares * ((EASE + 0.5) / 10.5 * np.where(JUNK == 1, 0.25, 1)) ** power
    return weights / weights.sum()
