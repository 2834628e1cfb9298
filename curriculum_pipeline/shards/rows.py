"""The tables of `scores/`, laid out so that single rows are quickly found by their place or by their id."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from curriculum_pipeline.errors import blame
from curriculum_pipeline.shards.manifest import TABLE_METADATA, File, Manifest, Scores, ids_name, scores_name, sha256
from curriculum_pipeline.shards.reading import FAULTS, UNREADABLE, open_table, values_of
from curriculum_pipeline.storage import Place, atomic

# A batch's 750 documents lie all over 7M rows. Reading them takes 2.5 s from whole tables, and 0.65 s from such groups.
ROW_GROUP = 2048
REPETITIVE = ["source", "dump", "split", "step", "copies"]
Key = tuple[int, int]  # A part, and a row of its table.
Row = dict[str, Any]


def _hash(doc_id: bytes) -> int:
    return xxhash.xxh3_64_intdigest(doc_id) & 0xFFFFFFFF


def write_scores(folder: Place, part: int, table: pa.Table) -> Scores:
    # Without Arrow's own schema, readers see the two dictionary columns as plain strings.
    options = {"use_dictionary": REPETITIVE, "write_statistics": False, "store_schema": False}
    with atomic(folder / scores_name(part)) as draft:
        with pq.ParquetWriter(draft, table.schema, **options) as writer:
            writer.write_table(table, ROW_GROUP)
            writer.add_key_value_metadata(TABLE_METADATA)
        return Scores(file=scores_name(part), sha256=sha256(draft), ids=_write_ids(folder, part, table["doc_id"]))


def _write_ids(folder: Place, part: int, ids: pa.ChunkedArray) -> File:
    """Four bytes a document, where an id takes fifty."""
    raw = ids.fill_null("").cast(pa.large_binary()).to_numpy(zero_copy_only=False)
    table = pa.table({"hash": np.fromiter(map(_hash, raw), np.uint32, len(ids))}, metadata=TABLE_METADATA)
    with atomic(folder / ids_name(part)) as draft:
        pq.write_table(table, draft, compression="none", use_dictionary=False, write_statistics=False)
        return File(file=ids_name(part), sha256=sha256(draft))


def rows_at(folder: Place, manifest: Manifest, keys: Collection[Key]) -> dict[Key, Row]:
    """Documents of the user's own validation set have none."""
    wanted: dict[int, list[int]] = {}
    for part, index in sorted(set(keys)):
        if part < len(manifest.scores):
            wanted.setdefault(part, []).append(index)

    def read(part: int) -> list[Row]:
        with blame(path := folder / manifest.scores[part].file, UNREADABLE, *FAULTS), open_table(path) as file:
            sizes = np.array([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
            groups = np.searchsorted(sizes.cumsum(), wanted[part], "right")
            needed = np.isin(np.arange(len(sizes)), groups)
            table = file.read_row_groups(np.flatnonzero(needed).tolist(), use_threads=False)
            places = wanted[part] - (sizes * ~needed).cumsum()[groups]
            return pa.concat_tables([table.slice(place, 1) for place in places.tolist()]).to_pylist()

    with _threads(folder) as threads:
        found = zip(wanted.items(), threads.map(read, wanted), strict=True)
        return {(part, index): row for (part, own), rows in found for index, row in zip(own, rows, strict=True)}


def rows_named(folder: Place, manifest: Manifest, doc_id: str) -> dict[Key, Row]:
    """Several documents may share an id."""
    raw = doc_id.encode(errors="replace")

    def candidates(table: Scores) -> list[int]:
        with blame(path := folder / (table.ids or table).file, UNREADABLE, *FAULTS), open_table(path) as file:
            if table.ids:
                return np.flatnonzero(values_of(file.read(use_threads=False)["hash"]) == _hash(raw)).tolist()
            import pyarrow.compute as pc

            ids = file.read(["doc_id"], use_threads=False)["doc_id"].combine_chunks()
            return pc.indices_nonzero(pc.equal(ids.cast(pa.large_binary()), raw)).to_pylist()

    with _threads(folder) as threads:
        keys = [(part, index) for part, found in enumerate(threads.map(candidates, manifest.scores)) for index in found]
    return {key: row for key, row in rows_at(folder, manifest, keys).items() if row["doc_id"] == doc_id}


def _threads(folder: Place) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(4 if isinstance(folder, Path) else 8)
