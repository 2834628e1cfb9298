"""The working tables: Arrow files, which are mapped and so cost only the columns that are used."""

import pyarrow as pa

from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.sealed import sealing, unsealed


def write_table(path: Place, table: pa.Table) -> None:
    with sealing(path) as draft, pa.ipc.new_file(str(draft), table.schema) as writer:
        writer.write_table(table.combine_chunks())


def read_table(path: Place) -> pa.Table:
    return pa.ipc.open_file(pa.py_buffer(unsealed(path))).read_all()
