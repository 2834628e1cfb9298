"""Which shards are still to be written, and in which tasks."""

import itertools
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.shards.grouped import release
from curriculum_pipeline.shards.manifest import File, Shard, sha256
from curriculum_pipeline.shards.writer import Cut, Writer, receipt_path
from curriculum_pipeline.stages.plan import Plan
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import children
from curriculum_pipeline.storage.sealed import damaged, unsealed
from curriculum_pipeline.workers import Workers

RELEASES = 50  # How often in a run the grouped files give back their disk.
TASK_TOKENS = 100_000_000


def write_shards(writer: Writer, plan: Plan, steps: Collection[int], workers: Workers) -> Iterator[Shard]:
    """The shards of these steps, in order. Those that an earlier try left are checked and kept."""
    folder, cuts = writer.folder, plan.cuts()
    done = _written(folder, cuts)
    wanted = [cut for cut in cuts if _step_of(plan, cut) in steps]
    kept = {cut.file: _shard(folder, cut) for cut in wanted if cut.file in done}
    _require_sound(folder, [file for shard in kept.values() for file in shard.files], workers)
    tasks = _tasks(folder, plan, [cut for cut in wanted if cut.file not in done], workers)
    width = np.dtype(writer.tokenizer.dtype).itemsize
    sizes = [sum(cut.stop - cut.start for cut in task) * width for task in tasks]
    written = itertools.chain.from_iterable(workers.map(writer, tasks, sizes, "writing"))
    unwritten, released = (cut for cut in cuts if cut.file not in done), 0
    waiting = next(unwritten, None)
    for cut in wanted:
        yield kept.get(cut.file) or next(written)
        if waiting is cut:
            waiting = next(unwritten, None)
        if waiting and (waiting.slots.start - released) * RELEASES >= plan.layout.shards:
            release(folder, plan.parts, released := waiting.slots.start)
    list(written)  # Ends the progress bar.


def written_shards(folder: Place, plan: Plan, workers: Workers) -> list[Shard]:
    """All of them, for the manifest."""
    done = _written(folder, cuts := plan.cuts())
    if missing := [cut.file for cut in cuts if cut.file not in done]:
        raise UserError(f"{missing[0]} has not been written yet. Materialize every step of `shards` first.")
    require_sound_tables(folder, plan, workers)
    return list(workers.in_threads(lambda cut: _shard(folder, cut), cuts))


def unwritten_steps(folder: Place, plan: Plan) -> set[int]:
    done = _written(folder, cuts := plan.cuts())
    return {_step_of(plan, cut) for cut in cuts if cut.file not in done}


def _step_of(plan: Plan, cut: Cut) -> int:
    """The validation file goes with the last."""
    return plan.layout.steps - 1 if cut.step is None else cut.step


def _written(folder: Place, cuts: list[Cut]) -> set[str]:
    receipts = {path.name for path in children(folder / "receipts")}
    return {cut.file for cut in cuts if receipt_path(folder, cut).name in receipts}


def _shard(folder: Place, cut: Cut) -> Shard:
    return Shard.model_validate_json(bytes(unsealed(receipt_path(folder, cut))))


def require_sound_tables(folder: Place, plan: Plan, workers: Workers) -> None:
    _require_sound(folder, [file for table in plan.scores for file in table.files], workers)


def _require_sound(folder: Place, files: list[File], workers: Workers) -> None:
    def check(file: File) -> None:
        if not (path := folder / file.file).is_file() or sha256(path) != file.sha256:
            raise damaged(path)

    list(workers.in_threads(check, files))


def _tasks(folder: Place, plan: Plan, cuts: list[Cut], workers: Workers) -> list[list[Cut]]:
    """On a disk, a shard each. On S3 a task costs requests to every part, so it takes a whole step or several."""
    if isinstance(folder, Path) or not cuts:
        return [[cut] for cut in cuts]
    layout = plan.layout
    steps = max(1, min(TASK_TOKENS * layout.steps // layout.tokens, layout.steps // (4 * workers.cores)))
    return [
        list(task) for _, task in itertools.groupby(cuts, lambda cut: -1 if cut.step is None else cut.step // steps)
    ]
