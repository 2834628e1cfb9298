"""A whole build, as Dagster runs in this process."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache

import dagster as dg
from filelock import FileLock

from curriculum_pipeline.defs import assets
from curriculum_pipeline.defs.definitions import definitions
from curriculum_pipeline.defs.instance import dagster_home
from curriculum_pipeline.defs.partitions import PARTS, STEPS, ranges, step_keys
from curriculum_pipeline.defs.resources import shared
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.stages import scores
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.stages.origins import shown
from curriculum_pipeline.stages.plan import Plan


def materialize(build: Build) -> tuple[Manifest, bool]:
    """The build's manifest, and whether the output already held it."""
    with build.output.locked(), _open_instance() as instance:
        runs = _Runs(build, instance)
        runs.execute("survey")
        tried: set[str] = set()
        # Usually once. A sample that falls short of the budget grows by further parts.
        while unread := [name for name in runs.unread_parts() if name not in tried]:
            runs.execute_over("read", PARTS, unread)
            tried.update(unread)
        if manifest := build.finished():
            build.output.clear_staging()
            return manifest, True
        runs.execute("order")
        runs.execute_over("write", STEPS, step_keys(build, Plan.load(build.staging).layout.steps))
        runs.execute("publish")
        return Manifest.load(build.output.folder), False


def _open_instance() -> dg.DagsterInstance:
    folder = dagster_home()
    if not folder.is_dir():
        raise UserError(f"{folder}: DAGSTER_HOME is not a folder.")
    # Two first builds would both try to create its databases.
    with blame(folder, "cannot open Dagster's instance", OSError, dg.DagsterError), FileLock(folder / ".lock"):
        return dg.DagsterInstance.from_config(str(folder))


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


class _Runs:
    def __init__(self, build: Build, instance: dg.DagsterInstance) -> None:
        self.build, self.instance = build, instance
        self.definitions = definitions(shared(build))
        self.tags = {"curriculum/build": uuid.uuid4().hex[:12], "curriculum/out": shown(build.output.folder.resolve())}
        self.config = {
            "resources": {"build": {"config": build.settings.model_dump(mode="json", exclude_none=True)}},
            "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        }

    def unread_parts(self) -> list[str]:
        recorded = self.instance.get_materialized_partitions(assets.scores.key)
        parts = self.build.corpus.select().parts
        return [part.name for part in parts if not (part.name in recorded and scores.stored(self.build.tools, part))]

    def execute_over(self, job: str, partitions: dg.DynamicPartitionsDefinition, keys: Collection[str]) -> None:
        name = str(partitions.name)
        self.instance.add_dynamic_partitions(name, list(keys))
        with _keys_remembered(self.instance):
            for first, last in ranges(list(self.instance.get_dynamic_partitions(name)), keys):
                bounds = {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
                self.execute(job, bounds)

    def execute(self, job: str, tags: dict[str, str] | None = None) -> None:
        try:
            result = self.definitions.resolve_job_def(job).execute_in_process(
                self.config, self.instance, tags=self.tags | (tags or {})
            )
        except dg.DagsterExecutionInterruptedError as error:
            raise KeyboardInterrupt from error
        if not result.success:  # Any fault has been raised by now, so the run was cancelled.
            raise KeyboardInterrupt
