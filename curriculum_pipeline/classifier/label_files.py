"""The records in files of labels, and the rubric that their fields point to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from curriculum_pipeline.classifier.fasttext_file import PREFIX
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.corpus import jsonl, parquet
from curriculum_pipeline.corpus.files import format_of
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage import Place

LEARNABILITY, EDUCATIONAL = "learnability", "educational_value"
# FineWeb-Edu's columns. Its `score` is a regression's output, which strays a little outside 0 to 5.
PUBLISHED = ("score", "int_score")


def records(paths: Sequence[Place]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each record, with its place."""
    for path in paths:
        read, unit = (parquet.read_records, "row") if format_of(path) == "parquet" else (jsonl.read_records, "line")
        for number, record in read(path):
            yield f"{path}, {unit} {number}", record


def number_in(value: object) -> float:
    with suppress(ValueError):
        return float(str(value).removeprefix(PREFIX))
    return float("nan")


def choose_rubric(paths: Sequence[Place]) -> tuple[Rubric, str | None]:
    """A shipped rubric, and the clue to it if no field has its name."""
    place, first = next(records(paths), ("", {}))
    named = [name for name in (LEARNABILITY, EDUCATIONAL) if name in first]
    if len(named) > 1:
        raise UserError(f"{place}: has both `{LEARNABILITY}` and `{EDUCATIONAL}`. Say which to learn with --rubric.")
    if named:
        return Rubric.load(named[0]), None
    educational = Rubric.load(EDUCATIONAL)
    if "label" not in first:
        return educational, "FineWeb-Edu's fields"
    if "junk" in first:
        return Rubric.load(LEARNABILITY), "the field `junk`"
    for place, record in records(paths):
        if number_in(record.get("label")) > educational.high:
            raise UserError(
                f"{place}: `label` is {record['label']!r:.40}, so the scale is not {EDUCATIONAL}'s 0 to 5. "
                f"Mend the label, or name the scale with --rubric: {LEARNABILITY} (0 to 10), or a YAML file."
            )
    return educational, "labels of 0 to 5"
