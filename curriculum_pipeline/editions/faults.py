"""What has failed for good. A fault lasts until its file or the settings change, so nothing is tried for ever."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from pydantic import BaseModel, Field

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.editions.intake import File, Intake, settings_key
from curriculum_pipeline.editions.records import Record
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage.files import read_range
from curriculum_pipeline.storage.places import ServiceError


class Fault(BaseModel):
    version: str
    cause: str


class Faults(Record):
    settings: str
    files: dict[str, Fault] = Field(default_factory=dict)
    intakes: dict[str, str] = Field(default_factory=dict)  # Of editions that failed through no file's fault.

    @classmethod
    def of(cls, shelf: Shelf, settings: BuildSettings) -> Self:
        found, key = cls.find(shelf.note("faults")), settings_key(settings)
        return found if found and found.settings == key else cls(settings=key)

    def keep(self, shelf: Shelf) -> None:
        self.save(shelf.note("faults"))

    def cause(self, source: Source) -> str | None:
        fault = self.files.get(str(source.path))
        return fault.cause if fault and fault.version == source.status.version else None


def blame_file(shelf: Shelf, intake: Intake, message: str) -> bool:
    """Note the fault of the file that an error starts with, if it does. Its dump is then left out."""
    for file in intake.files:
        if message.startswith((f"{file.path}:", f"{file.path},")):
            (faults := Faults.of(shelf, intake.build)).files[str(file.path)] = Fault(
                version=file.version, cause=message
            )
            faults.keep(shelf)
            return True
    return False


def give_up(shelf: Shelf, intake: Intake, message: str, may_be_a_file: bool) -> bool:
    """Whether a file was to blame."""
    if may_be_a_file and blame_file(shelf, intake, message):
        return True
    (faults := Faults.of(shelf, intake.build)).intakes = {intake.name: message}
    faults.keep(shelf)
    return False


def are_whole(shelf: Shelf, intake: Intake, files: Iterable[File]) -> bool:
    """Whether each file ends as its format says, which takes a few bytes of it. Those that do not are noted."""
    with ThreadPoolExecutor(16) as threads:
        causes = threads.map(lambda file: (file, _cut_short(file)), files)
        short = {str(file.path): Fault(version=file.version, cause=cause) for file, cause in causes if cause}
    if short:
        (faults := Faults.of(shelf, intake.build)).files.update(short)
        faults.keep(shelf)
    return not short


def _cut_short(file: File) -> str | None:
    with blame(file.path, "cannot read it", OSError):
        try:
            if file.format == "parquet":
                if read_range(file.path, max(0, file.size - 4), file.size) != b"PAR1":
                    return f"{file.path}: has no Parquet footer, so it is cut short or still being written."
            elif file.format == "llmc":
                llmc.describe(file.path, read_range(file.path, 0, min(12, file.size)), file.size)
        except ServiceError:
            raise
        except UserError as error:
            return str(error)
    return None
