"""The columns of each asset's tables, as the UI shows them."""

import dagster as dg
import pyarrow as pa

from curriculum_pipeline.shards.tables import table_file
from curriculum_pipeline.storage import Place

SCHEMA, ROWS = "dagster/column_schema", "dagster/row_count"
MEANINGS = {
    "doc_id": "The document's id.",
    "url": "Its address on the web.",
    "dump": "The crawl that it is from.",
    "source": "Its file.",
    "piece": "Which of the part's pieces of files holds it.",
    "row": "Its number in its file, from 0.",
    "byte_offset": "Where it starts in a plain JSONL or .bin file.",
    "bytes": "The length of its text.",
    "text_hash": "Tells exact copies.",
    "sketch": "Tells edited copies.",
    "tokens": "How many tokens it has.",
    "checksum": "Of those tokens.",
    "model_tokens": "How many it has for the classifier.",
    "model_checksum": "Of those tokens.",
    "flesch_reading_ease": "Higher is easier.",
    "mtld": "Lexical diversity.",
    "compression_ratio": "Higher is more repetitive.",
    "score": "The classifier's score.",
    "junk": "The probability that it is junk.",
    "split": "train, held_out, empty, or why it was left out.",
    "match": "The id of what a contaminated document repeats.",
    "overlap": "The share of grams that it repeats.",
    "difficulty": "The value that it was ordered by.",
    "bucket": "Its row of the plan.",
    "step": "The step that it went to.",
    "copies": "How often it appears in the run.",
    "offset": "Where its end-of-text token is in the shard.",
    "part": "Its file in scores/.",
    "index": "Its row there.",
}


def described(schema: pa.Schema) -> dg.TableSchema:
    def kind(given: pa.DataType) -> str:
        return str(given.value_type if pa.types.is_dictionary(given) else given)

    return dg.TableSchema([dg.TableColumn(field.name, kind(field.type), MEANINGS.get(field.name)) for field in schema])


def of_parquet(path: Place) -> dg.TableSchema:
    import pyarrow.parquet as pq

    return described(pq.read_schema(table_file(path)))
