"""Settings. Each is declared once here; the flags, the config file, the launchpad and the reference come from it."""

import difflib
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from curriculum_pipeline.errors import UserError, blame

Model = TypeVar("Model", bound=BaseModel)


def read_yaml(path: Path) -> dict[str, Any]:
    with blame(path, "cannot read it", OSError):
        content = path.read_bytes()
    try:
        values = yaml.safe_load(content)
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise UserError(f"{path}: expected lines of `name: value`.")
    return values or {}


def validated(model: type[Model], values: dict[str, Any], place: object) -> Model:
    """Make a model from a user's values, or name each value that is wrong."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            name = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                nearest = difflib.get_close_matches(name, model.model_fields, 1, 0)[0]
                problems.append(f"`{name}` is not a setting. Did you mean `{nearest}`?")
            else:
                message = problem["msg"].removeprefix("Value error, ")
                problems.append(f"`{name}`: {message}." if name else f"{message}.")
        raise UserError(f"{place}: {' '.join(problems)}") from error
