"""The working tables: Arrow files, which are mapped and so cost only the columns that are used."""

from pathlib import Path

import pyarrow as pa

from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage import atomic


def write_table(path: Path, table: pa.Table) -> None:
    with atomic(path) as draft, pa.ipc.new_file(str(draft), table.schema) as writer:
        writer.write_table(table.combine_chunks())


def read_table(path: Path) -> pa.Table:
    with blame(path, "a stored result is damaged. Delete it and run the command again", OSError, pa.ArrowException):
        return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
