"""Parts and steps as Dagster's partitions.

A key names its output, so that no two outputs share a history. It also names what the partition is cut from, so a
changed file or another schedule gives new keys and leaves the other partitions as they are.
"""

import itertools
import re
from collections.abc import Collection, Iterator

import dagster as dg

from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.storage import Place, key_of

PARTS = dg.DynamicPartitionsDefinition(name="parts")
STEPS = dg.DynamicPartitionsDefinition(name="steps")


def output_label(build: Build) -> str:
    return _label(build.output.folder.resolve())


def parts_by_key(build: Build) -> dict[str, Part]:
    """Those that the build reads, as far as is known."""
    ending = _parts_ending(build)
    return {f"{part.name.rpartition('-')[0]}-{part.stamp[:10]}{ending}": part for part in build.corpus.select().parts}


def step_keys(build: Build, steps: int) -> list[str]:
    prefix = f"{output_label(build)}-{build.key[:6]}"
    return [f"{prefix}-step-{step:03d}" for step in range(steps)]


def register(instance: dg.DagsterInstance, partitions: dg.DynamicPartitionsDefinition, keys: Collection[str]) -> None:
    instance.add_dynamic_partitions(str(partitions.name), list(keys))


def retire_replaced(instance: dg.DagsterInstance, build: Build, steps: int) -> None:
    """Drop the partitions of this output's earlier builds. Their events stay in the runs that made them."""
    parts, own_steps = parts_by_key(build), set(step_keys(build, steps))
    ending, start = _parts_ending(build), f"{output_label(build)}-"
    bare = {part.name for part in parts.values()}  # The keys of release 0.1.0.
    for key in instance.get_dynamic_partitions(str(PARTS.name)):
        if key in bare or (key.endswith(ending) and key not in parts):
            instance.delete_dynamic_partition(str(PARTS.name), key)
    for key in instance.get_dynamic_partitions(str(STEPS.name)):
        if key.startswith(start) and key not in own_steps:
            instance.delete_dynamic_partition(str(STEPS.name), key)


def ranges(every_key: list[str], wanted: Collection[str]) -> Iterator[tuple[str, str]]:
    """A run takes a range in the order in which keys were added, so it must stop at any key that is not wanted."""
    for is_wanted, group in itertools.groupby(every_key, set(wanted).__contains__):
        if is_wanted:
            keys = list(group)
            yield keys[0], keys[-1]


def _parts_ending(build: Build) -> str:
    """Editions lie side by side in one folder, and each takes over the parts of the one before."""
    folder = build.output.folder.resolve()
    return f"-for-{_label(folder.parent if build.arrivals else folder)}"


def _label(folder: Place) -> str:
    """Short and plain enough for a tag's value."""
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '-', folder.name)[:40]}-{key_of(ascii(folder))[:6]}"
