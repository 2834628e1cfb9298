"""A whole build, as Dagster runs in this process."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache

import dagster as dg

from curriculum_pipeline.defs import assets, reading, records, writing
from curriculum_pipeline.defs.jobs import definitions
from curriculum_pipeline.defs.partitions import (
    PARTS,
    STEPS,
    output_label,
    parts_by_key,
    ranges,
    retire_replaced,
    step_keys,
)
from curriculum_pipeline.defs.reading import unread_keys as unread_keys
from curriculum_pipeline.defs.resources import shared
from curriculum_pipeline.defs.runs import Runs
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.stages.build import Build


def materialize(build: Build, instance: dg.DagsterInstance) -> tuple[Manifest, bool]:
    """The build's manifest, and whether the output already held it."""
    with build.output.locked():
        return build.mending(_Runs(build, instance).all)


def materialize_scores(build: Build, instance: dg.DagsterInstance) -> None:
    _Runs(build, instance).score()


@contextmanager
def _keys_remembered(instance: dg.DagsterInstance) -> Iterator[None]:
    """Dagster asks its database for all the keys again and again. A run over them adds none."""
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

    def score(self, to_order: bool = False) -> None:
        self.execute("survey")
        for keys in reading.rounds(self.build, self.instance):
            parts = parts_by_key(self.build)
            # If another output has had them all scored, `schedule` records them, at less cost than a run of their own.
            if not (to_order and all(reading.scores_version(self.build, parts[key]) for key in keys)):
                self.execute_over("read", PARTS, keys)

    def all(self) -> tuple[Manifest, bool]:
        build = self.build
        self.score(to_order=True)
        if manifest := writing.finished(build, afresh=True):
            build.record_use()
            build.output.clear_staging()
            if self.is_shown() and not unread_keys(build, self.instance):
                retire_replaced(self.instance, build, manifest.layout.steps)
            else:  # These runs only describe it.
                self.execute("order")
                self.execute("publish")
            return manifest, True
        self.execute("order")
        self.execute_over("write", STEPS, step_keys(build, writing.outline(build).layout.steps))
        self.execute("publish")
        return Manifest.load(build.output.folder), False

    def is_shown(self) -> bool:
        """Whether the unpartitioned assets show this build, as made from these very files."""
        own = {
            records.DATA: self.build.key,
            records.OUTPUT: output_label(self.build),
            f"{records.INPUT}/corpus": assets.corpus_version(self.build),
        }
        shown = (records.tags_of(records.latest(self.instance, asset)) for asset in ("schedule", "manifest"))
        return all(own.items() <= tags.items() for tags in shown)

    def execute_over(self, job: str, partitions: dg.DynamicPartitionsDefinition, keys: Collection[str]) -> None:
        with _keys_remembered(self.instance):
            for first, last in ranges(list(self.instance.get_dynamic_partitions(str(partitions.name))), keys):
                self.execute_range(job, first, last)
