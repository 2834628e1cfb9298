"""The watch file: a build's settings, and when and how to make the next edition."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from curriculum_pipeline.config import BuildSettings, Location, read_yaml, validated
from curriculum_pipeline.storage.places import Remote

VARIABLE = "CURRICULUM_WATCH"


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
        return validated(cls, values | changes, path)

    @property
    def build(self) -> BuildSettings:
        return BuildSettings(**{name: getattr(self, name) for name in BuildSettings.model_fields})


def watch_file() -> Path | None:
    return Path(name) if (name := os.environ.get(VARIABLE)) else None
