"""Drop two dumps in front of Dagster's daemon, and time a tick over many files.

python -m benchmarks.editions FIRST_FILE SECOND_FILE
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import dagster as dg

from curriculum_pipeline.editions.looking import look
from curriculum_pipeline_tests.editions.daemon import daemon, launched
from curriculum_pipeline_tests.editions.world import FIRST, SECOND, World
from curriculum_pipeline_tests.services import wait_until

DUMPS, FILES = 100, 250


def drop(world: World, instance: dg.DagsterInstance, dump: str, file: Path) -> None:
    runs, parts, number = len(launched(instance)), len(world.parts_read()), world.latest() + 1
    (world.root / dump).mkdir(parents=True)
    shutil.copy(file, world.root / dump)
    started = time.time()
    wait_until(lambda: world.latest() == number and launched(instance)[-1].dagster_run.is_finished, 1800)
    print(
        f"edition {number}: {file.stat().st_size / 1e6:,.0f} MB dropped, {len(world.parts_read()) - parts} of "
        f"{len(instance.get_dynamic_partitions('parts'))} parts read, published after {time.time() - started:.0f} s"
    )
    for record in launched(instance)[runs:]:
        run = record.dagster_run
        span = [key.partition("-for-")[0] for tag, key in sorted(run.tags.items())[::-1] if "partition_range" in tag]
        print(f"  {run.job_name:<16}{run.status.name:<9}{record.end_time - record.start_time:5.1f} s ", *span)


def tick(world: World) -> None:
    for dump in range(DUMPS):
        (folder := world.root / f"CC-MAIN-{2000 + dump}-10").mkdir(parents=True)
        for file in range(FILES):
            (folder / f"{file:05d}.parquet").touch()
    started = time.process_time()
    intake = look(world.watch()).intake
    print(f"a look at {len(intake.files):,} files: {time.process_time() - started:.1f} CPU s")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["CURRICULUM_HOME"] = str(folder / "home")
        os.environ.pop("DAGSTER_HOME", None)
        tick(World(folder / "many", folder / "unused", folder / "home"))
        world = World(folder / "crawl", folder / "dir", folder / "home")
        watch = world.watch_file(sensor=True, poll_seconds=1, quiet_minutes=0.05, steps=None, holdout=None)
        with daemon(watch) as instance:
            for dump, file in zip((FIRST, SECOND), sys.argv[1:], strict=True):
                drop(world, instance, dump, Path(file))


if __name__ == "__main__":
    main()
