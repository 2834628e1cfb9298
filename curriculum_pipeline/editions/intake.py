"""An edition's intake fixes what its runs read and how, whatever arrives or is edited meanwhile."""

from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel

from curriculum_pipeline.config import BuildSettings, Location, validated
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.editions.records import Record
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage import Place, key_of
from curriculum_pipeline.storage.places import Status

# They say where the files are and who does the work, and change no byte of a shard.
INCIDENTAL = {"inputs", "out", "store", "workers", "ray"}


def settings_key(settings: BuildSettings) -> str:
    """Without the defaults, so that an upgrade that adds a setting starts no edition."""
    return key_of(settings.model_dump(mode="json", exclude=INCIDENTAL, exclude_defaults=True))


class File(BaseModel):
    path: Location
    format: str
    dump: str  # The folder that it arrived with, or its own path if it came alone.
    size: int
    version: str

    @property
    def source(self) -> Source:
        return Source(self.path, self.format, Status(self.size, self.version, 0))


class Intake(Record):
    edition: int
    settings: dict[str, Any]  # Of the build, as the watch file gave them.
    roots: list[str]  # Those that held files.
    arrivals: list[list[File]]  # Each is cut into parts by itself, so a later one changes no earlier part.
    left_out: dict[str, str]  # The dumps that were not taken, and why.

    @classmethod
    def load(cls, path: Place) -> Self:
        if not (intake := cls.find(path)):
            raise UserError(f"{path}: not found. Its edition was deleted, or started again from other files.")
        return intake

    @property
    def files(self) -> list[File]:
        return [file for arrival in self.arrivals for file in arrival]

    @property
    def training(self) -> list[File]:
        return [file for file in self.files if not file.source.is_validation]

    @property
    def sources(self) -> list[list[Source]]:
        return [[file.source for file in arrival] for arrival in self.arrivals]

    @cached_property
    def build(self) -> BuildSettings:
        return validated(BuildSettings, self.settings, f"The intake of edition {self.edition}")

    @cached_property
    def key(self) -> str:
        """The same for two intakes that would give the same edition."""
        files = sorted((str(file.path), file.size, file.version) for file in self.training)
        return key_of(files, settings_key(self.build))[:12]

    @property
    def name(self) -> str:
        return f"{self.edition}-{self.key}"
