"""A Ray cluster, as the executor that `Workers` hands its tasks to."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from curriculum_pipeline.errors import UserError, blame

TRIES = 4  # Of a task whose process or node dies.


def _run(marks: Sequence[Path], function: Callable[..., Any], *arguments: Any) -> tuple[Any, Exception | None]:
    """A fault that users see travels as a value, which keeps Ray from wrapping it in a traceback."""
    try:
        for mark in marks:
            if not mark.exists():
                raise UserError(f"{mark.parent}: a node of the cluster cannot see it. Use s3:// or a shared disk.")
        return function(*arguments), None
    except (UserError, OSError) as error:
        return None, error


class Cluster(Executor):
    def __init__(self, address: str, folders: Sequence[Path], memory: int) -> None:
        """Every node must see the same `folders`. Each task reserves a core and so many bytes."""
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # Or `uv run` would upload the current folder.
        with blame("--ray", "needs Ray. Install the `ray` extra, as with `uv sync --extra ray`", ImportError):
            import ray
        self._ray, self._stack, self._running = ray, ExitStack(), set[Any]()
        if not ray.is_initialized():
            with blame(f"--ray {address}", "cannot reach the cluster", ConnectionError, RuntimeError, ValueError):
                ray.init(address, logging_level="ERROR", log_to_driver=False)
            self._stack.callback(ray.shutdown)
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        marks = (NamedTemporaryFile(prefix=".curriculum-mark-", dir=folder) for folder in folders)  # noqa: SIM115
        self._marks = [Path(self._stack.enter_context(mark).name) for mark in marks]
        self._remote = ray.remote(num_cpus=1, memory=memory, max_retries=TRIES - 1)(_run)
        self.cores = int(ray.cluster_resources().get("CPU", 1))

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()  # Only `shutdown` can call it back from the cluster.
        self._running.add(task := self._remote.remote(self._marks, function, *arguments))

        def settle(done: Future[Any]) -> None:
            self._running.discard(task)
            result, error = (None, done.exception()) if done.exception() else done.result()
            if isinstance(error, self._ray.exceptions.RayError) and not getattr(error, "cause", None):
                error = UserError(f"The Ray cluster lost a task ({str(error).strip().splitlines()[0]}). Run it again.")
            future.set_exception(error) if error else future.set_result(result)

        task.future().add_done_callback(settle)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for task in list(self._running):
            with suppress(Exception):
                self._ray.cancel(task, force=True)
        self._stack.close()
