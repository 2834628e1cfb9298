"""The records in files of labels, and the rubric that their fields point to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from curriculum_pipeline.classifier.fasttext_file import PREFIX
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.corpus import arrow, delimited, json_array, jsonl, parquet
from curriculum_pipeline.corpus.files import Source, format_of
from curriculum_pipeline.corpus.records import Record, sound
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage import Place

LEARNABILITY, EDUCATIONAL = "learnability", "educational_value"
# FineWeb-Edu's columns. Its `score` is a regression's output, which strays a little outside 0 to 5.
PUBLISHED = ("score", "int_score")


def records(paths: Sequence[Place], *fields: str) -> Iterator[tuple[str, Record]]:
    """Each record, with its place. `fields` are those that a table's header may have, beyond the usual ones."""
    for path in paths:
        unit = "row" if format_of(path) in ("parquet", "arrow") else "line"
        for number, record in _numbered(path, ["label", LEARNABILITY, EDUCATIONAL, *PUBLISHED, *fields]):
            yield f"{path}, {unit} {number}", record


def _numbered(path: Place, fields: list[str]) -> Iterator[tuple[int, Record]]:
    if (format := format_of(path)) == "csv":
        with delimited.opened(path, fields, ["junk", "source"]) as table:
            yield from (item for item in sound(table.records(), path) if any(item[1].values()))
    elif format in ("parquet", "arrow"):
        yield from (parquet if format == "parquet" else arrow).read_records(path)
    else:
        is_array = json_array.holds_one(path, Source.at(path, "jsonl").status.version)
        yield from sound(json_array.read(path), path) if is_array else jsonl.read_records(path)


def number_in(value: object) -> float:
    """No label reaches 1,000, so a comma can only be a decimal one."""
    with suppress(ValueError):
        return float(str(value).strip().removeprefix("'").removeprefix(PREFIX).replace(",", "."))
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
