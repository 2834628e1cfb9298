"""What a run leaves behind."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline.storage.records import read_record

VALIDATION, HELD_OUT = "validation", "held_out"


class Stored(BaseModel):
    format_version: Literal[1] = 1

    def save(self, path: Path) -> None:
        write_bytes(path, f"{self.model_dump_json()}\n".encode())

    @classmethod
    def load(cls, path: Path) -> Self:
        return read_record(cls, path, "damaged, or of a newer format. Delete it to have it made again")


class Metrics(BaseModel):
    """Over the steps since the last entry."""

    tokens: int
    curriculum_stage: str
    learning_rate: float
    loss: float
    gradient_norm: float
    weight_norm: float
    noise_scale: float | None  # In tokens.


class Record(Stored):
    parameters: int
    hardware: str
    cpu_seconds: float = 0
    metrics: list[Metrics] = []
    curve: list[tuple[int, float]] = []  # Tokens, and the loss on a fixed quarter of the validation set.
    final: dict[str, float] = {}  # The loss on the whole of each text.
