"""`curr_lineage.json`: the runs, the classifier, the prompt and the labels behind a build.

Run ids differ between two builds with the same bytes, so they are kept out of the manifest.
"""

from typing import Any, Literal, Self

import orjson
from pydantic import BaseModel

from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import write_bytes

LINEAGE = "curr_lineage.json"
VERSION = 1


class Runs(BaseModel):
    """Dagster's ids."""

    publish: str | None = None
    schedule: str | None = None
    steps: dict[int, str] = {}  # The run that wrote each step's shards.
    parts: dict[int, str] = {}  # The run that scored each part, by the number of its table in `scores/`.


class Labels(BaseModel):
    """What the classifier was trained on."""

    documents: int | None = None
    sources: dict[str, int] = {}
    teacher: str | None = None  # A model, or the user's file.
    corrected: int = 0
    labeler: str | None = None
    folder: str | None = None  # The distillation's, which holds the sample and the labels of its last run.


class Provenance(BaseModel):
    name: str
    digest: str
    origin: Literal["bundled", "named", "distilled"]
    prompt: str | None  # The labeler's. The teacher's is the rubric, which the manifest holds.
    labels: Labels
    card: dict[str, Any]


class Lineage(BaseModel):
    format_version: int = VERSION
    key: str  # The manifest's.
    version: str  # Of curriculum-pipeline.
    runs: Runs
    classifier: Provenance

    def save(self, folder: Place) -> None:
        write_bytes(folder / LINEAGE, f"{self.model_dump_json(indent=1)}\n".encode())

    @classmethod
    def load(cls, folder: Place, key: str) -> Self:
        """`key` is that of the manifest beside it."""
        path = folder / LINEAGE
        if not path.is_file():
            raise UserError(f"{path}: not found.")
        with blame(path, "damaged", OSError, ValueError, LookupError, TypeError):
            content = orjson.loads(path.read_bytes())
            if content["format_version"] > VERSION:
                raise UserError(f"{path}: is in format {content['format_version']}. Upgrade curriculum-pipeline.")
            if content["key"] != key:
                raise UserError(f"{path}: belongs to another build.")
            return cls.model_validate(content)
