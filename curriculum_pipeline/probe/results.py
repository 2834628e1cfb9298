"""`probe.json`: every run, and what they say together."""

import math

import numpy as np
from pydantic import BaseModel

from curriculum_pipeline.probe.phases import Phase, find_phases
from curriculum_pipeline.probe.presets import Decay, Preset
from curriculum_pipeline.probe.records import Record, Stored
from curriculum_pipeline.probe.settings import CONTROL, TOP, ProbeSettings
from curriculum_pipeline.probe.verdicts import Claim, Comparison, compare, judge_claim, tokens_to_reach
from curriculum_pipeline.ragged import Array

RESULT, REPORT = "probe.json", "report.html"
WARM_UP = 0.1  # The share of the run that the `warmup` schedule orders.


class Trained(BaseModel):
    seed: int
    build: str  # Its folder, within the probe's.
    repeated_tokens: int
    record: Record
    phases: list[Phase] = []


class Outcome(BaseModel):
    """An arm's final loss on one text."""

    loss: float
    spread: float  # The standard deviation between seeds.
    perplexity: float
    against_baseline: Comparison | None


class ArmResult(BaseModel):
    name: str
    outcomes: dict[str, Outcome]
    warm_up_loss: float
    warm_up: Comparison | None
    tokens_to_baseline: int | None  # Where its mean curve reaches the end of the baseline's.
    runs: list[Trained]


class Probed(Stored):
    preset: str
    recipe: Preset
    decay: Decay
    top: float | None
    text_tokens: dict[str, int]
    arms: list[ArmResult]  # The baseline is first.
    claims: dict[str, Claim]  # By text, if there is a `top` arm.

    @property
    def runs(self) -> list[Trained]:
        return [run for arm in self.arms for run in arm.runs]

    @property
    def control_passed(self) -> bool:
        control = next(arm for arm in self.arms if arm.name == CONTROL)
        verdicts = (outcome.against_baseline for outcome in control.outcomes.values())
        return all(verdict and verdict.verdict == "within noise" for verdict in verdicts)


def conclude(settings: ProbeSettings, text_tokens: dict[str, int], runs: dict[str, list[Trained]]) -> Probed:
    every = [run for own in runs.values() for run in own]
    for run, phases in zip(every, find_phases([run.record.metrics for run in every]), strict=True):
        run.phases = phases
    outcomes = {
        text: _outcomes(np.array([[run.record.final[text] for run in own] for own in runs.values()]))
        for text in text_tokens
    }
    tokens = np.array(every[0].record.curve)[:, 0]
    curves = np.array([[run.record.curve for run in own] for own in runs.values()])[..., 1]
    warm = _outcomes(curves[..., np.searchsorted(tokens, round(WARM_UP * tokens[-1]))])
    means = curves.mean(axis=1)
    arms = [
        ArmResult(
            name=name,
            outcomes={text: of_text[number] for text, of_text in outcomes.items()},
            warm_up_loss=warm[number].loss,
            warm_up=warm[number].against_baseline,
            tokens_to_baseline=tokens_to_reach(tokens, means[number], means[0, -1]),
            runs=own,
        )
        for number, (name, own) in enumerate(runs.items())
    ]
    claims = {
        text: judge_claim(arms[0].outcomes[text].loss, outcome.against_baseline)
        for arm in arms
        for text, outcome in arm.outcomes.items()
        if arm.name == TOP and outcome.against_baseline
    }
    return Probed(
        preset=settings.preset,
        recipe=settings.recipe,
        decay=settings.decay,
        top=settings.top,
        text_tokens=text_tokens,
        arms=arms,
        claims=claims,
    )


def _outcomes(losses: Array) -> list[Outcome]:
    return [
        Outcome(loss=row.mean(), spread=row.std(ddof=1), perplexity=math.exp(row.mean()), against_baseline=comparison)
        for row, comparison in zip(losses, [None, *compare(losses)], strict=True)
    ]
