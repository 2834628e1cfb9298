"""The columns of the tables in an output."""

import pyarrow as pa

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.signals import MEASURES

OWN_COLUMNS = {"doc_id", "source", "row", "byte_offset", "split", "step", "copies", "tokens", "junk", *MEASURES}


def score_column(rubric: Rubric) -> str:
    return "score" if rubric.name in OWN_COLUMNS else rubric.name


def numbers(table: pa.Table | pa.RecordBatch) -> dict[str, Array]:
    """The numeric columns. A null is NaN."""
    return {
        name: column.to_numpy(zero_copy_only=False)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    }
