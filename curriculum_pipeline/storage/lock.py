"""One writer for a folder. On S3 that takes a lease: a file that its holder keeps rewriting."""

import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import orjson

from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage.holders import process_identity, this_machine
from curriculum_pipeline.storage.places import Place, Remote, ServiceError

NAME = ".curriculum-lock"
RENEW_SECONDS, EXPIRY_SECONDS = 3, 90
_leases: dict[tuple[Remote, int], "_Lease"] = {}


@contextmanager
def locked(folder: Place) -> Iterator[None]:
    """The thread that holds it may take it again, which fails if the lease was lost meanwhile."""
    with _on_disk(folder) if isinstance(folder, Path) else _leased(folder / NAME):
        yield


def _busy(folder: Place) -> UserError:
    return UserError(f"{folder}: another build is writing there. Wait for it to end.")


@contextmanager
def _on_disk(folder: Path) -> Iterator[None]:
    with blame(folder, "cannot write there", OSError):
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder.resolve() / NAME, is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout as error:
            raise _busy(folder) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _leased(path: Remote) -> Iterator[None]:
    if lease := _leases.get(key := (path, threading.get_ident())):
        lease.renew()
        yield
        return
    lease = _leases[key] = _Lease(path)
    try:
        yield
    finally:
        del _leases[key]
        lease.end()


class _Lease:
    def __init__(self, path: Remote) -> None:
        self._path, self._mutex, self._ended = path, threading.Lock(), threading.Event()
        self._holder = {"lease": uuid.uuid4().hex, "machine": this_machine(), "process": process_identity(os.getpid())}
        self._version = self._abandoned_version()
        self.renew()
        threading.Thread(target=self._keep, daemon=True).start()

    def renew(self) -> None:
        from curriculum_pipeline.storage import s3

        with self._mutex:
            if self._ended.is_set():
                return
            try:
                self._version = s3.swap(self._path, orjson.dumps(self._holder | {"at": time.time()}), self._version)
            except (s3.Conflict, FileNotFoundError):
                # A write whose reply was lost conflicts with its own second try.
                version, holder = self._read()
                if holder.get("lease") != self._holder["lease"]:
                    raise _busy(self._path.parent) from None
                self._version = version

    def end(self) -> None:
        with self._mutex, suppress(ServiceError):
            self._ended.set()
            if self._read()[1].get("lease") == self._holder["lease"]:
                self._path.service.delete([self._path])

    def _keep(self) -> None:
        while not self._ended.wait(RENEW_SECONDS):
            with suppress(UserError):
                self.renew()

    def _read(self) -> tuple[str | None, dict[str, object]]:
        status = self._path.service.status(self._path)
        with suppress(FileNotFoundError, ValueError, TypeError):
            if status:
                return status.version, dict(orjson.loads(self._path.read_bytes()))
        return status.version if status else None, {}

    def _abandoned_version(self) -> str | None:
        """Clocks differ between machines, so a stranger's lease is watched until it moves or expires."""
        version, holder = self._read()
        process = holder.get("process")
        if holder.get("machine") == this_machine() and isinstance(process, list):
            if process_identity(process[0]) == process:
                raise _busy(self._path.parent)
            return version
        deadline = time.monotonic() + EXPIRY_SECONDS
        while version and time.monotonic() < deadline:
            time.sleep(RENEW_SECONDS / 3)
            if (now := self._read()[0]) not in (version, None):
                raise _busy(self._path.parent)
            version = now
        return version
