"""Which of an edition's runs to start next, going by how the earlier ones ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from curriculum_pipeline.editions.records import Record
from curriculum_pipeline.editions.settings import WatchSettings

PUBLISH = "publish"


class Backfill(Record):
    """The edition that is under way."""

    intake: str
    run: str  # The one that took it in. Its id tags the others.
    ranges: list[tuple[str, str]]  # The first and the last key of each run's parts.

    @property
    def edition(self) -> int:
        return int(self.intake.partition("-")[0])


class Reminder(Record):
    """When to look again, so that what a tick began does not wait for the next one."""

    at: float


class Try(NamedTuple):
    run: str
    state: Literal["running", "done", "failed", "cancelled"]
    ended: float


@dataclass
class Next:
    start: list[str] = field(default_factory=list)
    lost: Try | None = None  # The run with which the edition has failed for good.


def batches(keys: Sequence[str], watch: WatchSettings) -> list[Sequence[str]]:
    """Enough of them to fill every place."""
    size = min(watch.parts_per_run, -(-len(keys) // watch.concurrency)) or 1
    return [keys[start : start + size] for start in range(0, len(keys), size)]


def decide(tasks: Sequence[str], tries: Mapping[str, Sequence[Try]], watch: WatchSettings, now: float) -> Next:
    """A task keeps its place while it waits for a retry, so an outage does not use up every task's tries at once."""
    begun = {task: tries[task] for task in tasks if tries.get(task) and tries[task][-1].state != "done"}
    ended = {task: runs for task, runs in begun.items() if runs[-1].state != "running"}
    for runs in ended.values():
        if runs[-1].state == "cancelled" or len(runs) > watch.retries:
            return Next(lost=runs[-1] if len(ended) == len(begun) else None)
    again = [task for task, runs in ended.items() if now >= runs[-1].ended + watch.retry_seconds * 2 ** (len(runs) - 1)]
    unbegun = [task for task in tasks if not tries.get(task)]
    return Next(again + unbegun[: max(0, watch.concurrency - len(begun))])
