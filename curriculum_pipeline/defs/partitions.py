"""Parts and steps as Dagster's partitions. A key names its files or its output, so builds can share an instance."""

import itertools
import re
from collections.abc import Collection, Iterator

import dagster as dg

from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.storage import key_of

PARTS = dg.DynamicPartitionsDefinition(name="parts")
STEPS = dg.DynamicPartitionsDefinition(name="steps")


def step_keys(build: Build, steps: int) -> list[str]:
    folder = build.output.folder.resolve()
    prefix = f"{re.sub(r'[^A-Za-z0-9_-]+', '-', folder.name)}-{key_of(ascii(folder))[:6]}"
    return [f"{prefix}-step-{step:03d}" for step in range(steps)]


def register_steps(instance: dg.DagsterInstance, build: Build, steps: int) -> None:
    """Also drop those of an earlier, longer build of the same output."""
    name, keys = str(STEPS.name), step_keys(build, steps)
    for key in set(instance.get_dynamic_partitions(name)) - set(keys):
        if key.rpartition("-")[0] == keys[0].rpartition("-")[0]:
            instance.delete_dynamic_partition(name, key)
    instance.add_dynamic_partitions(name, keys)


def ranges(every_key: list[str], wanted: Collection[str]) -> Iterator[tuple[str, str]]:
    """A run takes a range in the order in which keys were added, so it must stop at any key that is not wanted."""
    for is_wanted, group in itertools.groupby(every_key, set(wanted).__contains__):
        if is_wanted:
            keys = list(group)
            yield keys[0], keys[-1]
