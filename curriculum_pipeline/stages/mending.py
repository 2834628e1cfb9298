"""Once a build has met one damaged working file, it looks for all the others before it tries again."""

from contextlib import suppress
from typing import TYPE_CHECKING

from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.shards.output import STAGING
from curriculum_pipeline.stages import documents, own_signals, scores
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage.sealed import Damaged, unsealed

if TYPE_CHECKING:
    from curriculum_pipeline.stages.build import Build


def discard_damaged(build: "Build") -> None:
    """And all that is staged, which may have been made from it."""
    with suppress(Damaged):
        parts = build.corpus.select().parts
        tasks = [(build.corpus.tools_for(part), part) for part in parts]
        list(build.workers.map(_check_part, tasks, [part.size for part in parts], "checking"))
    if (build.output.folder / STAGING).is_dir():
        with build.output.locked():
            build.output.clear_staging()


def _check_part(task: tuple[Tools, Part]) -> None:
    """Check all that is stored of a part. Whatever fails its check deletes itself."""
    tools, part = task
    if not (table := documents.stored(tools, part)):
        return
    for path in [scores.path_for(tools, table), *own_signals.paths(tools, part, table)]:
        with suppress(Damaged):
            unsealed(path)
    with suppress(Damaged):
        for model in (False, True)[: len(documents.token_files(tools, table))]:
            documents.check_tokens(tools, table, model=model)
