"""The models, and how each is trained."""

from dataclasses import dataclass
from typing import Literal

PresetName = Literal["cpu", "17m", "22m", "gpt2", "smoke"]
Decay = Literal["constant", "cosine"]


@dataclass(frozen=True)
class Preset:
    width: int
    layers: int
    heads: int
    context: int
    classes: int | None  # What a softmax chooses among, where the whole vocabulary would cost too much.
    tokens: int
    batch_tokens: int  # Of one optimizer step.
    micro_batches: int  # At least two, for the noise scale.
    # A few thousand tokens in a row are two or three documents, where a real batch has hundreds. So this many
    # optimizer steps are read as one batch, and its sequences are dealt out among them.
    steps_per_read: int
    learning_rate: float
    validation_tokens: int

    @property
    def read_tokens(self) -> int:
        return self.batch_tokens * self.steps_per_read


PRESETS: dict[PresetName, Preset] = {
    "cpu": Preset(64, 2, 2, 128, 2048, 6_144_000, 4096, 2, 15, 4e-3, 262_144),
    "17m": Preset(256, 5, 4, 512, None, 340_000_000, 65_536, 4, 1, 2e-3, 2_097_152),
    "22m": Preset(256, 12, 4, 512, None, 440_000_000, 65_536, 4, 1, 2e-3, 2_097_152),
    "gpt2": Preset(768, 12, 12, 1024, None, 2_500_000_000, 524_288, 32, 1, 6e-4, 4_194_304),
    "smoke": Preset(16, 1, 1, 32, 128, 10_240, 256, 2, 2, 1e-2, 2048),
}
