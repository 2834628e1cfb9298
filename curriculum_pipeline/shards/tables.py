"""The columns of the tables in an output."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.signals import MEASURES
from curriculum_pipeline.signals.choice import Term
from curriculum_pipeline.storage import Place

OWN_COLUMNS = {
    "match",
    "overlap",
    "difficulty",
    "bucket",
    "doc_id",
    "source",
    "url",
    "dump",
    "row",
    "byte_offset",
    "split",
    "step",
    "copies",
    "tokens",
    "junk",
    *MEASURES,
}


def score_column(rubric: Rubric) -> str:
    return "score" if rubric.name in OWN_COLUMNS else rubric.name


def shown_name(term: Term, rubric: Rubric) -> str:
    if term.kind == "model":
        return score_column(rubric)
    name = term.name.rpartition(":")[2]
    return f"own_{name}" if term.kind != "measure" and name in {*OWN_COLUMNS, score_column(rubric)} else name


def shown_signals(rubric: Rubric, terms: list[Term]) -> dict[str, str]:
    """What a run's mix is told in: the name that users see, and the column of the working tables."""
    return {shown_name(term, rubric): term.column for term in terms} | {score_column(rubric): "score", "junk": "junk"}


def table_file(path: Place) -> Path | pa.BufferReader:
    """For pyarrow to open. A remote table is fetched whole, in one request."""
    return path if isinstance(path, Path) else pa.BufferReader(path.read_bytes())


def read_columns(path: Place, names: list[str] | None = None) -> pa.Table:
    """Of a Parquet table. By default, all of them."""
    with pq.ParquetFile(table_file(path)) as file:
        return file.read(names, use_threads=False)


def numbers(table: pa.Table | pa.RecordBatch) -> dict[str, Array]:
    """The numeric columns. A null is NaN."""
    return {
        name: column.to_numpy(zero_copy_only=False)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    }
