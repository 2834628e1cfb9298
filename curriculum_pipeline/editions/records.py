"""The small JSON files that editions keep beside themselves."""

from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import write_bytes


class Record(BaseModel):
    format_version: Literal[1] = 1

    @classmethod
    def find(cls, path: Place) -> Self | None:
        with blame(path, "damaged, or of a newer format. Restore it, or upgrade", OSError, ValidationError):
            try:
                return cls.model_validate_json(path.read_bytes())
            except FileNotFoundError:
                return None

    def save(self, path: Place) -> None:
        with blame(path, "cannot write it", OSError):
            write_bytes(path, self.model_dump_json().encode())
