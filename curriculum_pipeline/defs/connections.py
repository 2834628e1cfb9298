"""Keeps the default event log's SQLite files open during a run.

Dagster opens them anew for every event, and so compiles its SQL again and flushes the write-ahead log each time.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
import sqlalchemy

INDEX, BUSY_SECONDS = "index", 30


@contextmanager
def kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    storage: Any = instance.event_log_storage
    if not hasattr(storage, "conn_string_for_shard") or "run_connection" in vars(storage):
        yield
        return
    engines: dict[str, sqlalchemy.Engine] = {}

    @contextmanager
    def connection(shard: str = INDEX) -> Iterator[sqlalchemy.Connection]:
        if shard not in engines:
            with type(storage).run_connection(storage, shard):  # Creates its tables.
                engines[shard] = _engine(storage.conn_string_for_shard(shard))
        with engines[shard].begin() as opened:
            yield opened
        if shard != INDEX:  # The UI follows a run by watching this file, and the events are still in its log.
            os.utime(storage.path_for_shard(shard))

    storage.run_connection = storage.index_connection = connection
    try:
        yield
    finally:
        del storage.run_connection, storage.index_connection
        for engine in engines.values():
            engine.dispose()


def _engine(address: str) -> sqlalchemy.Engine:
    engine = sqlalchemy.create_engine(address, connect_args={"timeout": BUSY_SECONDS})
    # With a write-ahead log, a power cut can then lose the last events, but not damage the file.
    sqlalchemy.event.listen(engine, "connect", lambda opened, _: opened.execute("PRAGMA synchronous=NORMAL"))
    return engine
