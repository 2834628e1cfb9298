"""Writes steps, and gives a materialization for each."""

import itertools
from collections.abc import Collection, Iterator
from weakref import WeakKeyDictionary

import dagster as dg

from curriculum_pipeline.defs import columns, records, step_metadata
from curriculum_pipeline.defs.metadata import Metadata
from curriculum_pipeline.defs.partitions import STEPS, parts_by_key, register, step_keys
from curriculum_pipeline.defs.recorder import Recorder
from curriculum_pipeline.defs.specs import SHARDS
from curriculum_pipeline.shards.lineage import Runs
from curriculum_pipeline.shards.manifest import Manifest, Outline, Shard
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.stages.plan import Plan
from curriculum_pipeline.stages.profiles import step_profiles
from curriculum_pipeline.stages.writing import unwritten_steps
from curriculum_pipeline.storage import key_of

SCHEDULES_SEARCHED = 20
_verified: WeakKeyDictionary[Build, tuple[str, Manifest | None]] = WeakKeyDictionary()


def finished(build: Build, afresh: bool = False) -> Manifest | None:
    """`Build.finished` reads the whole output, so a command's runs share its answer."""
    if afresh or build not in _verified or _verified[build][0] != build.key:
        _verified[build] = build.key, build.finished()
    return _verified[build][1]


def note_published(build: Build, manifest: Manifest) -> None:
    _verified[build] = build.key, manifest


def outline(build: Build) -> Outline:
    return finished(build) or Plan.load(build.staging).outline


def write_the_rest(recorder: Recorder) -> Iterator[dg.AssetMaterialization]:
    build = recorder.build
    keys = step_keys(build, outline(build).layout.steps)
    known = records.versions(recorder.instance, "shards")
    due = {step for step, key in enumerate(keys) if key not in known}
    if not finished(build):
        due |= unwritten_steps(build.staging, Plan.load(build.staging))
    if due:
        register(recorder.instance, STEPS, keys)
        yield from write(recorder, due)


def write(recorder: Recorder, steps: Collection[int]) -> Iterator[dg.AssetMaterialization]:
    build, published = recorder.build, finished(recorder.build)
    keys = step_keys(build, outline(build).layout.steps)
    made = published.shards if published else list(build.write_shards(steps))
    if not (shards := [shard for shard in made if shard.step in steps]):
        return
    # A profile is taken from the staged files, which publishing removes.
    profiles = {} if published else step_profiles(build, shards)
    folder = build.output.folder if published else build.staging
    inputs = {"steps": recorder.used("steps", records.UNCHANGING)}
    part_keys = {part.name: key for key, part in parts_by_key(build).items()}
    shared: Metadata = {columns.SCHEMA: columns.of_parquet(folder / shards[0].order.file)}
    if scheduled := scheduling_run(recorder):
        shared["scheduled by"] = dg.MetadataValue.dagster_run(scheduled)
    for step, group in itertools.groupby(shards, lambda shard: shard.step or 0):
        files = list(group)
        if not (published and (event := records.repeated(recorder.instance, "shards", keys[step]))):
            shown = step_metadata.of_files(files)
            if not published:
                shown |= step_metadata.of_profile(profiles[step], part_keys)
            event = recorder.of_partition(SHARDS, keys[step], version_of(files), inputs, shown | shared)
        yield event


def version_of(files: list[Shard]) -> str:
    return key_of([shard.sha256 for shard in files])


def scheduling_run(recorder: Recorder) -> str | None:
    """Other outputs may have been scheduled since."""
    events = recorder.instance.fetch_materializations(dg.AssetKey("schedule"), limit=SCHEDULES_SEARCHED).records
    own = {records.DATA: recorder.build.key, records.OUTPUT: recorder.label}.items()
    return next((event.run_id for event in events if own <= records.tags_of(event).items()), None)


def runs_behind(recorder: Recorder, steps: int) -> Runs:
    """A partition that is not on record yet was made by this run."""
    build, instance, run = recorder.build, recorder.instance, recorder.run.run_id

    def by_number(asset: str, keys: list[str]) -> dict[int, str]:
        known = records.makers(instance, asset, keys)
        return {number: known.get(key, run) for number, key in enumerate(keys)}

    training = list(parts_by_key(build))[: len(build.selection.training)]
    parts, written = by_number("scores", training), by_number("shards", step_keys(build, steps))
    return Runs(publish=run, schedule=scheduling_run(recorder), steps=written, parts=parts)
