"""Time a whole command, from process start to exit, and watch its memory and disk."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

CURRICULUM = str(Path(sys.executable).with_name("curriculum"))
STATE = ("home", "out")


class Run(NamedTuple):
    seconds: float
    peak_megabytes: float  # Of the largest process.
    total_megabytes: float  # Of all its processes at once. This and the disk are sampled, and only on request.
    disk_megabytes: float


def megabytes_in(*folders: Path) -> float:
    sizes = {}
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                with suppress(FileNotFoundError):
                    status = Path(parent, name).stat()
                    sizes[status.st_ino] = status.st_size
    return sum(sizes.values()) / 1e6


def run(work: Path, *command: object, fresh: bool = False, watch: bool = False) -> Run:
    """In the work folder, with `home` there as its working state."""
    if fresh:
        for name in STATE:
            shutil.rmtree(work / name, ignore_errors=True)
    os.sync()  # So that no run pays for the writes of the one before.
    environment = {
        name: value for name, value in os.environ.items() if name not in ("DAGSTER_HOME", "CURRICULUM_STORE")
    }
    samples, ended = [(0.0, 0.0)], threading.Event()

    def sample() -> None:
        while watch and not ended.wait(0.25):
            with suppress(psutil.Error):
                memory = sum(process.memory_info().rss for process in [child, *child.children(recursive=True)])
                samples.append((memory / 1e6, megabytes_in(*(work / name for name in STATE))))

    with (work / "log").open("w") as log:
        started = time.perf_counter()
        child = psutil.Popen(
            list(map(str, command)),
            cwd=work,
            env=environment | {"CURRICULUM_HOME": "home"},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        threading.Thread(target=sample, daemon=True).start()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
    ended.set()
    if status:
        raise SystemExit((work / "log").read_text())
    largest = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Run(seconds, largest, *map(max, zip(*samples, strict=True)))


def text_megabytes(files: list[Path]) -> float:
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    batches = (batch for file in files for batch in pq.ParquetFile(file).iter_batches(4096, columns=["text"]))
    return sum(pc.sum(pc.binary_length(batch["text"])).as_py() for batch in batches) / 1e6
