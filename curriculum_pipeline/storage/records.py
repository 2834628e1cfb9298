"""Small JSON files. Each is a pydantic model that names its version as a `Literal`, so a newer one is refused."""

from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage.places import Place

Model = TypeVar("Model", bound=BaseModel)


def read_record(model: type[Model], path: Place, problem: str) -> Model:
    """`problem` is what to tell the user of a file that cannot be read, with the way out."""
    with blame(path, problem, OSError, ValidationError):
        return model.model_validate_json(path.read_bytes())


def find_record(model: type[Model], path: Place, problem: str) -> Model | None:
    """The same, for a file that need not exist."""
    with blame(path, problem, OSError, ValidationError), suppress(FileNotFoundError):
        return model.model_validate_json(path.read_bytes())
    return None
