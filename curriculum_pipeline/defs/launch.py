"""A whole build, as Dagster runs in this process."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache

import dagster as dg

from curriculum_pipeline.defs import assets
from curriculum_pipeline.defs.jobs import definitions
from curriculum_pipeline.defs.partitions import PARTS, STEPS, ranges, step_keys
from curriculum_pipeline.defs.resources import shared
from curriculum_pipeline.defs.runs import Runs
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.stages import scores
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.stages.plan import Plan


def materialize(build: Build, instance: dg.DagsterInstance) -> tuple[Manifest, bool]:
    """The build's manifest, and whether the output already held it."""
    with build.output.locked():
        return build.mending(_Runs(build, instance).all)


def unread_keys(build: Build, instance: dg.DagsterInstance) -> list[str]:
    """The partitions of the job `read` that this build still needs."""
    recorded, corpus = instance.get_materialized_partitions(assets.scores.key), build.corpus
    return [
        part.name
        for part in corpus.select().parts
        if not (part.name in recorded and scores.stored(corpus.tools_for(part), part))
    ]


def materialize_scores(build: Build, instance: dg.DagsterInstance) -> None:
    _Runs(build, instance).score()


@contextmanager
def _keys_remembered(instance: dg.DagsterInstance) -> Iterator[None]:
    """Dagster asks its database for all the keys again for each partition's metadata. A run over them adds none."""
    lookups = ("get_dynamic_partitions", "has_dynamic_partition")
    for name in lookups:
        setattr(instance, name, cache(getattr(instance, name)))
    try:
        yield
    finally:
        for name in lookups:
            delattr(instance, name)


class _Runs(Runs):
    def __init__(self, build: Build, instance: dg.DagsterInstance) -> None:
        super().__init__(definitions(shared(build)), instance, "build", build.settings)
        self.build = build

    def score(self) -> None:
        self.execute("survey")
        tried: set[str] = set()
        # Usually once. A sample that falls short of the budget grows by further parts.
        while unread := [name for name in unread_keys(self.build, self.instance) if name not in tried]:
            self.execute_over("read", PARTS, unread)
            tried.update(unread)

    def all(self) -> tuple[Manifest, bool]:
        build = self.build
        self.score()
        if manifest := build.finished():
            build.record_use()
            build.output.clear_staging()
            return manifest, True
        self.execute("order")
        self.execute_over("write", STEPS, step_keys(build, Plan.load(build.staging).layout.steps))
        self.execute("publish")
        return Manifest.load(build.output.folder), False

    def execute_over(self, job: str, partitions: dg.DynamicPartitionsDefinition, keys: Collection[str]) -> None:
        name = str(partitions.name)
        self.instance.add_dynamic_partitions(name, list(keys))
        with _keys_remembered(self.instance):
            for first, last in ranges(list(self.instance.get_dynamic_partitions(name)), keys):
                self.execute_range(job, first, last)
