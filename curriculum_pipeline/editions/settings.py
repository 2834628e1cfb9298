"""The watch file: a build's settings, and when and how to make the next edition."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from curriculum_pipeline.config import SAMPLE, BuildSettings, Location, Options, read_yaml, validated
from curriculum_pipeline.storage.places import Place, Remote
from curriculum_pipeline.storage.store import Store

VARIABLE = "CURRICULUM_WATCH"
# They decide the scores' meaning or the validation shard.
FIXED = (
    "model",
    "model_label",
    "tokenizer",
    "input_tokenizer",
    "end_of_text",
    "text_field",
    "format",
    "holdout",
    "val",
)


class WatchSettings(BuildSettings):
    out: Location = Field(description="The folder that holds `editions/`: local or s3://.")
    cron: str | None = Field("0 3 * * *", description="When the schedule looks for new dumps, in UTC. Null stops it.")
    sensor: bool = Field(False, description="Start with the sensor on, which looks every `poll_seconds`.")
    poll_seconds: int = Field(300, ge=1, description="The time between the sensor's looks.")
    quiet_minutes: float = Field(30, ge=0, description="How long a dump must stay as it is before it is taken.")
    marker: str | None = Field(None, description="A file, such as _SUCCESS, that a dump's folder must also hold.")
    concurrency: int = Field(2, ge=1, description="The most runs that read parts at once.")
    parts_per_run: int = Field(64, ge=1, description="The most parts that one run reads.")
    retries: int = Field(3, ge=0, le=20, description="How often a failed run is tried again.")
    retry_seconds: float = Field(60, ge=0, description="The pause before the first retry. It doubles each time.")
    timeout_hours: float = Field(24, gt=0, description="A run that has not ended by then counts as failed.")

    @model_validator(mode="after")
    def _suit_editions(self) -> Self:
        if self.overwrite:
            raise ValueError("an edition is never replaced, so leave `overwrite` out")
        if isinstance(self.out, Remote) and self.out.scheme != "s3":
            raise ValueError("`out` takes a folder or s3://")
        return self

    @classmethod
    def load(cls, path: Path, **changes: Any) -> Self:
        values = {str(name).replace("-", "_"): value for name, value in read_yaml(path.expanduser()).items()}
        return validated(cls, values | changes, path).anchored()

    def anchored(self) -> Self:
        """With whole paths and a store of its own, for runs that start in another folder or on another machine."""
        out = _whole(self.out).resolve()
        named = self.store or os.environ.get("CURRICULUM_STORE")
        changes: dict[str, Any] = {
            "out": out,
            "store": Store(self.store).root if named or isinstance(out, Path) else out / "store",
            "model": self.model if str(self.model) in ("None", "bundled") else _whole(Path(str(self.model))),
        }
        changes |= {name: tuple(map(_whole, getattr(self, name))) for name in ("inputs", "val", "decontaminate")}
        for name in ("tokenizer", "input_tokenizer"):
            if (given := getattr(self, name)) and Path(given).exists():
                changes[name] = str(_whole(Path(given)))
        return self.model_copy(update=changes)

    @property
    def build(self) -> BuildSettings:
        return BuildSettings(**{name: getattr(self, name) for name in BuildSettings.model_fields})


class GcSettings(Options):
    folder: Location | None = Field(None, description="A folder of editions, or a build's output folder.")
    keep: int | None = Field(None, ge=1, description="Delete all but this many of the newest editions in DIR.")
    dry_run: bool = Field(False, description="Only say what would be freed.")
    store: Location | None = Field(
        None, description="The store to clean. By default that of DIR's editions, else the usual."
    )
    grace_hours: float = Field(24, ge=0, description="Spare working files that are newer, which a build may be using.")

    @model_validator(mode="after")
    def _name_the_editions(self) -> Self:
        if self.keep and not self.folder:
            raise ValueError("--keep needs the folder that holds the editions")
        return self


def _whole(path: Place) -> Place:
    if isinstance(path, Remote) or str(path) == SAMPLE:
        return path
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100


def watch_file() -> Path | None:
    return Path(name) if (name := os.environ.get(VARIABLE)) else None
