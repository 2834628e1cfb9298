"""The schedule stage: order the scored parts, have each group its documents by step, and add up the plan."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.delivery import Delivery
from curriculum_pipeline.shards.manifest import Outline
from curriculum_pipeline.stages import space
from curriculum_pipeline.stages.grouping import Grouping
from curriculum_pipeline.stages.inputs import require_text
from curriculum_pipeline.stages.leaks import Leaks
from curriculum_pipeline.stages.ordering import Ordering, make_ordering
from curriculum_pipeline.stages.plan import Plan, outline_of
from curriculum_pipeline.storage import Place

if TYPE_CHECKING:
    from curriculum_pipeline.stages.build import Build


def preview(build: "Build") -> Outline:
    with TemporaryDirectory(prefix="curriculum-") as folder:
        ordering, _ = _ordering(build, Path(folder))
        placed = map(ordering.place, build.inventories.training.parts)
        return _outline(build, ordering, [(part.delivery, part.sides) for part in placed])


def make_plan(build: "Build") -> Plan:
    """It writes in the staging folder, so the caller must hold the output's lock."""
    ordering, found = _ordering(build, build.staging)
    layout = ordering.schedule.layout
    training, validation, _ = build.inventories
    space.require_for_output(build.staging, layout.tokens * build.tools.tokenizer.dtype.itemsize)
    named = found._replace(matches=build.inventories.ids(found.matches))
    tasks = [(part, named.inside(part.number)) for part in training.parts]
    sizes = [part.size for part in training.parts + validation.parts]
    every = [*tasks, *((part, None) for part in validation.parts)]
    tokens, delivered, tables = np.zeros(layout.shards + 1, np.int64), [], []
    for part in build.workers.map(Grouping(ordering, build.staging, build.kind), every, sizes, "ordering"):
        tokens += part.tokens
        if part.training and part.scores:
            delivered.append(part.training)
            tables.append(part.scores)
    outline = _outline(build, ordering, delivered)
    return Plan(outline=outline, parts=len(every), tokens=tokens.tolist(), scores=tables, shard_format=build.kind.name)


def _ordering(build: "Build", folder: Place) -> tuple[Ordering, Leaks]:
    require_text(build.corpus, build.inventories)
    split, found = build.corpus.screen(build.selection)
    parts = build.inventories.training.parts
    return make_ordering(build.tools, parts, split, found, build.settings.order, folder), found


def _outline(build: "Build", ordering: Ordering, parts: list[tuple[Delivery, Array]]) -> Outline:
    signal = build.settings.signal or build.tools.terms[0].name
    return outline_of(ordering.schedule, signal, build.selection.share, parts)
