"""DIR: the editions, their intakes, what is pinned, and the watcher's notes. No state is kept anywhere else."""

import re
from contextlib import suppress
from dataclasses import dataclass

from curriculum_pipeline.editions.intake import Intake
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.shards.manifest import MANIFEST
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import children, remove, write_bytes
from curriculum_pipeline.storage.places import inside

FOLDERS = ("editions", "intakes", "pinned", "notes")
NUMBER = r"[1-9][0-9]*"


@dataclass(frozen=True)
class Shelf:
    folder: Place

    def edition(self, number: int) -> Place:
        return self.folder / "editions" / str(number)

    def intake(self, name: str) -> Place:
        return self.folder / "intakes" / f"{name}.json"

    def pinned(self, name: str) -> Place:
        return self.folder / "pinned" / name

    def note(self, name: str) -> Place:
        return self.folder / "notes" / f"{name}.json"

    def holds(self, path: Place) -> bool:
        return (inside(path, self.folder) or "").partition("/")[0] in FOLDERS

    @property
    def pointer(self) -> Place:
        """A file and not a link, through which a trainer would open the shards of two editions."""
        return self.folder / "editions" / "latest"

    def latest(self) -> int:
        """0 before the first edition."""
        with suppress(FileNotFoundError):
            if not re.fullmatch(NUMBER, text := self.pointer.read_bytes().decode(errors="replace").strip()):
                raise UserError(f"{self.pointer}: holds no edition's number. Delete it, and it is written again.")
            return int(text)
        return 0

    def point_to(self, number: int) -> None:
        if number > self.latest():
            write_bytes(self.pointer, f"{number}\n".encode())

    def numbers(self) -> list[int]:
        """Of the folders, finished or not."""
        names = (path.name for path in children(self.folder / "editions"))
        return sorted(int(name) for name in names if re.fullmatch(NUMBER, name))

    def is_published(self, number: int) -> bool:
        return (self.edition(number) / MANIFEST).is_file()

    def newest(self) -> int:
        """It is ahead of `latest` if a run died between publishing and moving the pointer."""
        latest = self.latest()
        return next(
            (number for number in self.numbers()[::-1] if number > latest and self.is_published(number)), latest
        )

    def intakes_of(self, number: int) -> list[Place]:
        pattern = rf"{number}-[0-9a-f]+\.json"
        return [path for path in children(self.folder / "intakes") if re.fullmatch(pattern, path.name)]

    def intake_of(self, number: int) -> Intake:
        if len(found := self.intakes_of(number)) != 1:
            raise UserError(
                f"{self.folder / 'intakes'}: lacks the intake of edition {number}. Restore it, or choose a new `out`."
            )
        return Intake.load(found[0])

    def adopt(self, intake: Intake) -> None:
        """An earlier try's intake goes, so that a run that is left over from it cannot publish."""
        path = self.intake(intake.name)
        remove(other for other in self.intakes_of(intake.edition) if other != path)
        intake.save(path)
