import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum_pipeline import UserError
from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.schedule.layout import Layout

sizes = st.floats(0.31, 12).map(lambda power: int(10**power))


@given(sizes, st.integers(0, 2**32))
def test_every_shard_is_whole_batches_and_one_token(tokens, seed):
    layout = Layout.fit(tokens, OrderSettings())
    uneven = np.random.default_rng(seed).dirichlet(np.full(layout.shards, 0.3))
    cuts = layout.cuts(np.append(0, uneven.cumsum() * tokens).astype(np.int64))
    batches, rest = np.divmod(np.diff(cuts) - 1, layout.batch_tokens)
    assert (cuts[0], cuts[-1], batches.sum()) == (0, tokens, layout.batches)
    assert batches.min() >= 1
    assert not rest[:-1].any()


@given(sizes, st.none() | st.integers(1, 200), st.none() | st.integers(1, 10**6))
def test_a_given_value_is_kept_or_refused(tokens, steps, batch):
    chosen = OrderSettings(steps=steps, batch_tokens=batch)
    if tokens < (steps or 1) * ((batch or 1) + 1):
        with pytest.raises(UserError, match="cannot fill"):
            Layout.fit(tokens, chosen)
    else:
        layout = Layout.fit(tokens, chosen)
        assert (layout.steps, layout.batch_tokens) == (steps or layout.steps, batch or layout.batch_tokens)


def test_the_reference_run_has_the_trainers_4768_batches():
    layout = Layout.fit(5 * 10**9, OrderSettings(tokens="2.5B"))
    assert (layout.steps, layout.shards, layout.batch_tokens, layout.batches) == (50, 50, 524_288, 4768)


def test_a_budget_of_whole_batches_is_read_whole():
    assert Layout.fit(10**9, OrderSettings(tokens=1000 * 524_288)).batches == 1000


def test_a_step_past_200m_tokens_has_several_shards():
    assert Layout.fit(150 * 10**9, OrderSettings()).shards_per_step == 15


def test_a_step_of_more_than_2_to_the_31_tokens_is_planned_in_files_that_llmc_can_count():
    layout = Layout.fit(150 * 10**9, OrderSettings())
    cuts = layout.cuts(np.linspace(0, layout.tokens, layout.shards + 1).astype(np.int64))
    assert np.diff(cuts).max() < 2**31 < np.diff(cuts[:: layout.shards_per_step]).min()
