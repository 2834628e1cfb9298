"""What a score means."""

from importlib.resources import files
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from curriculum_pipeline.config import read_yaml, validated
from curriculum_pipeline.errors import UserError

JUNK_THRESHOLD = 0.5
SHIPPED = Path(str(files(__package__) / "rubrics"))
MOST_GRADES = 6


class Rubric(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$", description="The field that holds the score in a file of labels.")
    low: int = Field(ge=0)
    high: int = Field(le=100)
    easy_end: Literal["high", "low"]
    junk: bool = Field(description="Whether documents are also marked as junk or not.")
    instructions: str = Field(min_length=1)

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`high` must be above `low`")
        return self

    @property
    def graded(self) -> bool:
        """Whether the scale is a few classes and nothing else, like FineWeb-Edu's."""
        return not self.junk and self.high - self.low < MOST_GRADES

    @classmethod
    def load(cls, name: str = "learnability") -> Self:
        """Open a shipped rubric by its name, or a YAML file by its path."""
        shipped = SHIPPED / f"{name}.yaml"
        path = shipped if name.isidentifier() and shipped.exists() else Path(name)
        if not path.exists():
            names = ", ".join(sorted(file.stem for file in SHIPPED.glob("*.yaml")))
            raise UserError(f"{name}: no such rubric. Give a YAML file, or one of {names}.")
        return validated(cls, read_yaml(path), path)
