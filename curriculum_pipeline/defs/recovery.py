"""What a step does about damaged working state and passing faults."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import dagster as dg

from curriculum_pipeline.defs import backfills
from curriculum_pipeline.defs.orphans import is_of_a_command
from curriculum_pipeline.defs.recorder import Recorder
from curriculum_pipeline.stages import scores
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.storage.places import ServiceError
from curriculum_pipeline.storage.sealed import Damaged

Event = TypeVar("Event")
RETRIES, RETRY_SECONDS = 2, 10


def coping(
    recorder: Recorder, events: Callable[[], Iterable[Event]], remake: Callable[[Build], object] = lambda _: None
) -> Iterator[Event]:
    """The step's events. `remake` restores what it needs of earlier steps, after damaged files have been deleted."""

    def again() -> list[Event]:
        remake(recorder.build)
        return list(events())

    backfills.wait_for_turn(recorder.context)
    try:
        try:
            yield from events()
        except Damaged as damage:
            recorder.context.log.warning(f"Making damaged working state again. {damage}")
            yield from recorder.build.mending(again)
    except ServiceError as error:
        if is_of_a_command(recorder.run):  # Its user is watching, and the same command goes on from here.
            raise
        raise dg.RetryRequested(RETRIES, RETRY_SECONDS) from error


def remake_scores(build: Build) -> None:
    """A sample's later parts are known only once its earlier ones are read."""
    done = 0
    while len(parts := build.corpus.select().parts) > done:
        done = len(build.each_part(scores.make, scores.stored, parts, "reading"))


def remake_schedule(build: Build) -> None:
    remake_scores(build)
    build.schedule()
