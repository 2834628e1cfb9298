"""Which classifier scores: the one that is named, else the last one distilled here, else the bundled one.

A distilled classifier is pinned as a copy in `CURRICULUM_HOME`, so moving or replacing its file changes no build.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import xxhash
from filelock import FileLock
from pydantic import BaseModel

from curriculum_pipeline.classifier.model import BUNDLED
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage import home
from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline.storage.places import printable
from curriculum_pipeline.storage.records import read_record

WAY_OUT = "Delete it to return to the bundled classifier"


@dataclass(frozen=True)
class Choice:
    path: Path
    name: str
    origin: Literal["bundled", "named", "distilled"]

    def __str__(self) -> str:
        return {
            "bundled": "the bundled classifier",
            "named": f"the classifier {printable(self.path)}",
            "distilled": f"the distilled classifier {self.name} (--model bundled gives the bundled one)",
        }[self.origin]


SHIPPED = Choice(BUNDLED, "bundled", "bundled")


class Pin(BaseModel):
    name: str
    digest: str

    @property
    def path(self) -> Path:
        return home() / "classifiers" / f"{self.digest}.safetensors"


class Pins(BaseModel):
    version: Literal[1] = 1
    rubric: str | None = None  # That of the last distillation.
    by_rubric: dict[str, Pin] = {}

    @classmethod
    def load(cls) -> Self:
        if not _pins_path().exists():
            return cls()
        return read_record(cls, _pins_path(), f"damaged, or of a newer format. {WAY_OUT}")


def choose(model: Path | None) -> Choice:
    if model is None:
        return pinned() or SHIPPED
    return SHIPPED if str(model) == SHIPPED.name else Choice(model, printable(Path(model.name)), "named")


def pinned(rubric: str | None = None) -> Choice | None:
    """The last classifier that was distilled here, for this rubric or for any."""
    pins = Pins.load()
    if not (found := pins.by_rubric.get(rubric or pins.rubric or "")):
        return None
    if not found.path.is_file():
        raise UserError(f"{_pins_path()}: pins {found.name}, whose copy is gone. {WAY_OUT}.")
    return Choice(found.path, found.name, "distilled")


def pin(content: bytes, name: str, rubric: str) -> None:
    new = Pin(name=name, digest=xxhash.xxh3_64_hexdigest(content))
    write_bytes(new.path, content)
    with FileLock(new.path.with_name(".lock")):
        pins = Pins(rubric=rubric, by_rubric=Pins.load().by_rubric | {rubric: new})
        write_bytes(_pins_path(), pins.model_dump_json(indent=2).encode())


def _pins_path() -> Path:
    return home() / "pinned.json"
