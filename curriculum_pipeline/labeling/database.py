"""A versioned SQLite file that threads and processes share."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock

from curriculum_pipeline.errors import UserError, blame

ADVICE = "cannot use it; it needs a local disk with free space, and if it is damaged, move it away"


class Database:
    def __init__(self, path: Path, version: int, tables: str) -> None:
        self.path = path
        self._lock = threading.Lock()
        with blame(path, ADVICE, OSError, sqlite3.Error):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            # SQLite does not wait its turn to change the journal mode.
            with FileLock(f"{path}.lock"):
                (found,) = self._connection.execute("PRAGMA user_version").fetchone()
                if found not in (0, version):
                    self.close()
                    raise UserError(f"{path}: has format {found}, not {version}. Upgrade, or move the file away.")
                # A commit then survives a killed process without a flush; a power cut loses only the latest.
                self._connection.executescript(
                    f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; {tables}; PRAGMA user_version={version}"
                )

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """Commits, on leaving, a transaction that the block began."""
        with self._lock, blame(self.path, ADVICE, sqlite3.Error), self._connection:
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
