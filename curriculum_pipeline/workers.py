"""The local worker pool."""

import atexit
import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import psutil
from tqdm import tqdm

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.process import collect_rarely

if TYPE_CHECKING:
    from curriculum_pipeline.cluster import Cluster

Task = TypeVar("Task")
Result = TypeVar("Result")
WORKER_MEMORY = 1_500_000_000
# Each batch takes and frees the same few large buffers. By default, allocators hand them back to the kernel each time.
WORKER_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "MIMALLOC_PURGE_DELAY": "5000",
}
POOLS = 3  # A pool in which a worker died is replaced, up to this many in one stage.
WORTH_PROCESSES = 40_000_000  # Less text is done sooner than they start.


def default_workers(extra_memory: int = 0) -> int:
    """As many as the cores and the free memory allow, within a container's limits too."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = psutil.virtual_memory().available
    if quota := _control_group("cpu.max"):
        cores = min(cores, -(-quota[0] // quota[1]))
    return max(1, min(cores, min([memory, *_control_group("memory.max")]) // (WORKER_MEMORY + extra_memory)))


def _control_group(name: str) -> list[int]:
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):  # No control group, or no limit in it.
        return []


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
    collect_rarely()
    atexit.register(os._exit, 0)  # It holds nothing that needs closing, and tearing down takes half a second.


def _windowed(pool: Executor, function: Callable[[Task], Result], tasks: Iterable[Task], size: int) -> Iterator[Result]:
    """Only so many tasks are under way, so that results never pile up behind a slow consumer."""
    waiting = (pool.submit(function, task) for task in tasks)
    window = deque(itertools.islice(waiting, size))
    try:
        while window:
            result = window.popleft().result()
            window.extend(itertools.islice(waiting, 1))
            yield result
    except UserError:
        # The caller may mend the fault and try again, which must not meet a task of this try.
        wait([future for future in window if not future.cancel()])
        raise


class Workers:
    """Processes start when a stage first has work for several, and then serve every later stage."""

    def __init__(
        self,
        count: int | None = None,
        progress: bool = False,
        extra_memory: int = 0,
        cluster: Callable[[], "Cluster"] | None = None,
    ) -> None:
        """`extra_memory` is what each process needs beyond the usual, in bytes. A `cluster` takes their place."""
        self.count = count or default_workers(extra_memory)
        self.progress = progress
        self._cluster = cluster
        self._pool: Executor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def warm(self, function: Callable[[], object], sizes: Sequence[int]) -> None:
        """If tasks of these sizes will need the processes, start them on `function` without waiting for it."""
        if not self._cluster and self._needs_processes(sizes):
            for _ in range(min(self.count, len(sizes))):
                self._processes().submit(function)

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], sizes: Sequence[int], label: str
    ) -> Iterator[Result]:
        """The results in the tasks' order. `sizes` are in bytes."""
        with tqdm(
            desc=f"{label:<9}",
            total=sum(sizes) / 1e6,
            unit="MB",
            bar_format="{desc} {percentage:3.0f}% |{bar}| {n:,.1f} MB, {rate_noinv_fmt}, {remaining} left",
            mininterval=0.2 if sys.stderr.isatty() else 10,
            smoothing=0.1,
            disable=not (self.progress and tasks),
        ) as bar:
            results = self._spread(function, tasks) if self._needs_processes(sizes) else map(function, tasks)
            for result, done in zip(results, itertools.accumulate(sizes), strict=True):
                bar.update(done / 1e6 - bar.n)
                yield result

    def in_threads(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """For work in this process that releases the GIL. The results come in the tasks' order."""
        with ThreadPoolExecutor(self.count) as threads:
            yield from _windowed(threads, function, tasks, 2 * self.count)

    def _needs_processes(self, sizes: Sequence[int]) -> bool:
        if self._cluster:
            return bool(sizes)
        return self.count > 1 and len(sizes) > 1 and (self._pool is not None or sum(sizes) >= WORTH_PROCESSES)

    @property
    def cores(self) -> int:
        """How many tasks can run at once."""
        return getattr(self._processes(), "cores", 1) if self._cluster else self.count

    def _processes(self) -> Executor:
        if self._pool is None and self._cluster:
            self._pool = self._cluster()
        if self._pool is None:
            for name, value in WORKER_ENVIRONMENT.items():
                os.environ.setdefault(name, value)
            self._pool = ProcessPoolExecutor(self.count, multiprocessing.get_context("spawn"), _serve_parent)
        return self._pool

    def _spread(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        """Tasks must be safe to repeat."""
        done = 0
        for _ in range(POOLS):
            try:
                for result in _windowed(self._processes(), function, tasks[done:], 8 * self.cores):
                    done += 1
                    yield result
                return
            except BrokenProcessPool:
                self._processes().shutdown(cancel_futures=True)
                self._pool = None
        raise UserError(
            "Worker processes keep dying, perhaps for lack of memory. Run the command again, with fewer --workers. "
            'A Python script must start its work under `if __name__ == "__main__":`.'
        )
