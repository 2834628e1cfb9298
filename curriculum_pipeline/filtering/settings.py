"""The settings of `curriculum filter`."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from curriculum_pipeline.config import Locations, Options, ScoreSettings, Share


class FilterSettings(Options):
    inputs: Locations = Field(min_length=1, description="Files, folders or globs that were scored, all of one format.")
    out: Path = Field(description="The file to write, in the input's format. .gz or .zst compresses lines.")
    scores: Path | None = Field(None, description="The file that `curriculum score` wrote for this input.")
    threshold: float | None = Field(None, description="Keep the documents with this score or more.")
    top: Share | None = Field(None, description="Keep the best documents, up to this share of the tokens, such as 10%.")
    text_field: str = Field("text", description="The column of text, by which the header of a CSV file is found.")
    input_tokenizer: str = ScoreSettings.model_fields["input_tokenizer"]  # type: ignore[assignment]
    end_of_text: str | None = ScoreSettings.model_fields["end_of_text"]  # type: ignore[assignment]

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if (self.threshold is None) == (self.top is None):
            raise ValueError("give either --threshold or --top")
        return self
