"""Real documents of a staged build, to show."""

import itertools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.report.facts import Example
from curriculum_pipeline.shards.manifest import scores_name
from curriculum_pipeline.shards.tables import shown_signals
from curriculum_pipeline.stages import documents
from curriculum_pipeline.stages.census import Census
from curriculum_pipeline.stages.counting import read_columns, spread

if TYPE_CHECKING:
    from curriculum_pipeline.stages.build import Build

EXAMPLES, EXCERPT_CHARACTERS = 3, 450
ORDER_COLUMNS = ["part", "index", "bucket"]
# Control characters, and those that turn the direction of the text around them.
UNPRINTABLE = dict.fromkeys(
    {*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)} - {9, 10}, "\ufffd"
) | {13: ""}


def choose(order: Mapping[str, Array], census: Census) -> list[int]:
    """From a shard's table, the numbers of an easy, a middling and a hard document."""
    if not len(order["part"]):
        return []
    rows = np.flatnonzero(np.any([order["part"] == part for part in census.quoted_parts], axis=0))
    if not len(rows):
        rows = np.flatnonzero(order["part"] == np.bincount(order["part"]).argmax())
    rows = rows[np.argsort(-census.planned.ease[order["bucket"][rows]], kind="stable")][spread(len(rows), EXAMPLES)]
    return list(dict.fromkeys((order["part"][rows].astype(np.int64) << 32 | order["index"][rows]).tolist()))


def examples_of(build: "Build", numbers: Iterable[int]) -> dict[int, Example]:
    """By number, which is `part << 32 | index`. Each part is read once."""
    signals = [name for name in shown_signals(build.model.rubric, build.tools.terms) if name != "tokens"]
    if not build.model.rubric.junk:
        signals.remove("junk")
    examples = {}
    for part, group in itertools.groupby(sorted(set(numbers)), lambda number: number >> 32):
        indices = np.array(wanted := list(group)) & 0xFFFFFFFF
        names = ["doc_id", "url", "dump", "source", "tokens", "match", *signals]
        rows = read_columns(build.staging / scores_name(part), names).take(indices).to_pylist()
        stored = documents.stored_texts(build.tools, build.inventories.training.parts[part].documents, indices)
        excerpts = (_excerpt(text) for _, texts in stored for text in texts.views())
        for number, row, excerpt in zip(wanted, rows, excerpts, strict=True):
            scores = {name: row.pop(name) for name in signals}
            fields: dict[str, Any] = {
                name: _brief(value, 300) if isinstance(value, str) else value for name, value in row.items()
            }
            examples[number] = Example(**fields, scores=scores, excerpt=excerpt)
    return examples


def _excerpt(text: memoryview) -> str:
    return _brief(str(text[: 4 * EXCERPT_CHARACTERS + 4], "utf-8", "replace"), EXCERPT_CHARACTERS)


def _brief(text: str, most: int) -> str:
    return text[:most].translate(UNPRINTABLE) + "…" * (len(text) > most)
