"""The settings of `curriculum probe`, and the arms that they name."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

from pydantic import Field, model_validator

from curriculum_pipeline.config import (
    Locations,
    OrderSettings,
    ReadSettings,
    ScheduleName,
    Share,
    Size,
    Strings,
    validated,
)
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.probe.presets import PRESETS, Decay, Preset, PresetName

BASELINE, CONTROL, TOP = "random", "random-again", "top"
DEFAULT_ARMS = ("anneal", "pacing", "warmup")
CONTROL_SEEDS = 1_000_000  # Added to a seed, it gives the control an order of its own.
FEWEST_READS = 10
# The probe sets the others, so that the arms stay comparable.
ARM_SETTINGS = [
    *(
        name
        for name in OrderSettings.model_fields
        if name not in ("schedule", "tokens", "batch_tokens", "holdout", "seed")
    ),
    "model",
]


class Arm(NamedTuple):
    name: str
    settings: dict[str, Any]  # Of its builds.

    def data_seed(self, seed: int) -> int:
        return seed + CONTROL_SEEDS * (self.name == CONTROL)


class ProbeSettings(ReadSettings):
    out: Path = Field(description="The folder for the builds, the runs and the report.")
    preset: PresetName = Field("cpu", description=f"The model and its budget: {', '.join(PRESETS)}.")
    arm: Strings = Field(
        (),
        description="A schedule to compare with `random`, with any settings, as in anneal,alpha=8; repeat for several. "
        f"By default {', '.join(DEFAULT_ARMS)}. `random` gives none.",
    )
    seeds: int = Field(3, ge=2, le=100, description="Runs of each arm. A seed sets the order and the first weights.")
    seed: int = Field(42, ge=0, lt=2**31, description="The first seed. It also draws the validation set.")
    tokens: Size | None = Field(None, description="Tokens that each run trains on. By default, the preset's.")
    decay: Decay = Field(
        "constant", description="The learning rate: `constant` until a decay over the last tenth, or `cosine`."
    )
    learning_rate: float | None = Field(None, gt=0, description="The peak learning rate. By default, the preset's.")
    model: Path | None = Field(None, description="The classifier that orders the arms, as for `build`.")
    top: Share | None = Field(None, description="Add an arm of only the best-scored share of the tokens, such as 35%.")
    top_model: Path | None = Field(None, description="The classifier for --top. By default --model.")
    val: Locations = Field(
        (), description="Your own validation set, instead of a hold-out. It is kept out of training."
    )
    held_out: Locations = Field((), description="A second text to judge every arm on. It is kept out of training too.")
    device: str | None = Field(None, description="cpu, cuda or cuda:N. By default, a GPU if there is one.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.top_model and not self.top:
            raise ValueError("--top-model goes with --top")
        if self.device and not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise ValueError(f"--device is cpu, cuda or cuda:N, not {self.device!r}")
        if self.recipe.tokens < (fewest := FEWEST_READS * self.recipe.read_tokens):
            raise ValueError(f"--preset {self.preset} needs --tokens of {fewest:,} or more")
        _ = self.arms
        return self

    @property
    def recipe(self) -> Preset:
        preset = PRESETS[self.preset]
        tokens = (self.tokens or preset.tokens) // preset.read_tokens * preset.read_tokens
        return replace(preset, tokens=tokens, learning_rate=self.learning_rate or preset.learning_rate)

    @property
    def arms(self) -> list[Arm]:
        """The baseline and its control come first."""
        shuffled: dict[str, Any] = {"schedule": "random"}
        asked = [_parse(text) for text in dict.fromkeys(self.arm or DEFAULT_ARMS) if text != BASELINE]
        top = [Arm(TOP, shuffled | {"top": self.top, "model": self.top_model or self.model})] if self.top else []
        return [Arm(BASELINE, shuffled), Arm(CONTROL, shuffled), *asked, *top]


def _parse(text: str) -> Arm:
    schedule, *words = (word.strip() for word in text.split(","))
    given = {name.replace("-", "_"): value for name, _, value in (word.partition("=") for word in words)}
    if schedule not in get_args(ScheduleName):
        raise UserError(f"--arm {text}: must start with one of {', '.join(get_args(ScheduleName))}.")
    if not all(name in ARM_SETTINGS and value for name, value in given.items()):
        raise UserError(f"--arm {text}: expected NAME=VALUE after each comma, with one of {', '.join(ARM_SETTINGS)}.")
    settings = {"schedule": schedule, **given}
    validated(OrderSettings, {name: value for name, value in settings.items() if name != "model"}, f"--arm {text}")
    return Arm(text, settings)
