import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum_pipeline_tests.extras import require_torch

torch = require_torch()

from curriculum_pipeline.probe.gpt import GPT  # noqa: E402
from curriculum_pipeline.probe.noise import NoiseScale  # noqa: E402
from curriculum_pipeline.probe.phases import find_phases  # noqa: E402
from curriculum_pipeline.probe.presets import PRESETS  # noqa: E402
from curriculum_pipeline.probe.records import Metrics  # noqa: E402
from curriculum_pipeline.probe.training import rate_share  # noqa: E402
from curriculum_pipeline.probe.vocabulary import Vocabulary  # noqa: E402


def regress(model, noise, sigma, size, pieces, steps):
    for _ in range(steps):
        for _ in range(pieces):
            errors = model(torch.randn(size // pieces, 10)) - sigma * torch.randn(size // pieces, 1)
            (errors.square().mean() / 2 / pieces).backward()
        noise.step()
        model.zero_grad()


@pytest.fixture
def model():
    torch.manual_seed(0)
    model = torch.nn.Linear(10, 1, bias=False)
    torch.nn.init.constant_(model.weight, 10**-0.5)
    return model


@pytest.mark.parametrize(("sigma", "size", "pieces"), [(0, 16, 2), (2, 64, 4), (4, 256, 2)])
def test_the_noise_scale_of_linear_regression_is_found(model, sigma, size, pieces):
    """With d standard normal inputs and weights 1 from the truth, |G|² = 1 and tr(S) = d + 1 + d * sigma²."""
    noise = NoiseScale(model.parameters(), size, memory=1)
    regress(model, noise, sigma, size, pieces, 1200)
    assert noise.value == pytest.approx(11 + 10 * sigma**2, rel=0.1)


def test_the_noise_scale_follows_a_change_and_outlives_an_overflow(model):
    noise = NoiseScale(model.parameters(), 64)
    assert math.isnan(noise.value)
    for sigma, steps in ((3, 200), (math.inf, 1), (0, 700)):
        regress(model, noise, sigma, 64, 2, steps)
    assert noise.value == pytest.approx(11, rel=0.2)
    with pytest.raises(ValueError, match="two or more"):
        regress(model, noise, 0, 64, 1, 1)


def test_a_weight_that_is_used_twice_counts_once():
    weight = torch.ones(1, requires_grad=True)
    noise = NoiseScale([weight], 2)
    for gradient in (1, 3):
        ((weight * gradient / 2 + weight * gradient / 2) / 2).sum().backward()
    noise.step()
    assert noise.value == pytest.approx(np.var([1, 3], ddof=1) / (1 * 3))


@given(st.lists(st.integers(0, 1000), min_size=1, max_size=60), st.sampled_from([None, 4, 8, 20]))
def test_a_folded_vocabulary_is_still_a_distribution_over_every_token(counts, classes):
    folded = Vocabulary.fold(np.array(counts), classes)
    assert np.bincount(folded.class_of, np.exp(-folded.surprise)) == pytest.approx(1)
    assert folded.classes == min(classes or len(counts), len(counts)) and folded.surprise[np.argmax(counts)] == 0


@pytest.mark.parametrize(("name", "millions"), [("17m", 17), ("22m", 22), ("gpt2", 124)])
def test_presets_have_the_sizes_that_they_are_named_for(name, millions):
    with torch.device("meta"):
        assert round(sum(weight.numel() for weight in GPT(PRESETS[name], 50257).parameters()) / 1e6) == millions


def test_every_preset_splits_into_whole_sequences():
    assert all(p.batch_tokens % (p.micro_batches * p.context) == 0 and p.micro_batches > 1 for p in PRESETS.values())


def test_the_model_does_not_see_ahead():
    blocks, x = GPT(PRESETS["smoke"], 64).blocks, torch.randn(1, 8, 16)
    same = torch.isclose(blocks(x), blocks(x.index_fill(1, torch.tensor([5]), 0).clone()), atol=1e-7, rtol=0)
    assert same.all(dim=2)[0].tolist() == [True] * 5 + [False] * 3


def test_the_learning_rate_is_continuous():
    constant, cosine = (
        np.array([rate_share(at, 1000, decay) for at in range(1000)]) for decay in ("constant", "cosine")
    )
    assert (constant[20:900] == 1).all() and cosine[500] == pytest.approx(0.5, abs=0.01)
    assert all(abs(np.diff([0, *shares, 0])).max() < 0.051 for shares in (constant, cosine))


def test_planted_phases_are_found_and_numbered_alike_in_every_run():
    rng = np.random.default_rng(0)

    def run(*lengths):
        rows = np.repeat([[8, 3, 10, 100], [6, 1, 20, 900], [5, 2, 30, 5000]], lengths, axis=0)
        rows = rows * rng.lognormal(0, 0.02, rows.shape)
        names = "loss", "gradient_norm", "weight_norm", "noise_scale"
        given = {"curriculum_stage": "", "learning_rate": 1}
        return [Metrics(tokens=at, **given, **dict(zip(names, row, strict=True))) for at, row in enumerate(rows, 1)]

    found = find_phases([run(10, 30, 20), run(25, 0, 35)])
    assert [[tuple(dict(phase).values()) for phase in phases] for phases in found] == [
        [(1, 0, 10), (2, 10, 40), (3, 40, 60)],
        [(1, 0, 25), (3, 25, 60)],
    ]
