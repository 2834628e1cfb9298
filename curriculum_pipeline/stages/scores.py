"""The classifier's scores for a part, from its stored tokens."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from curriculum_pipeline.classifier.fasttext_model import FastTextModel
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.corpus import formats
from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.shards.tables import numbers
from curriculum_pipeline.signals import MEASURES
from curriculum_pipeline.stages import documents, own_signals
from curriculum_pipeline.stages.tables import read_table, write_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place, key_of

VERSION = 1
CHUNK = 2048


def predict(classifier: Classifier | FastTextModel, tokens: Ragged, columns: Mapping[str, Array]) -> dict[str, Array]:
    """NaN for an empty document, and for junk if the model does not judge it."""
    results = np.full((2, len(tokens)), np.nan, np.float32)
    for start in range(0, len(tokens), CHUNK):
        rows = slice(start, start + CHUNK)
        signals = {name: columns[name][rows] for name in MEASURES}
        score, junk = classifier.predict(tokens.slice(rows.start, rows.stop), signals)
        results[0, rows], results[1, rows] = score, np.nan if junk is None else junk
    results[:, tokens.lengths == 0] = np.nan
    return {"score": results[0], "junk": results[1]}


def path_for(tools: Tools, table: Place) -> Place:
    return tools.store.path("scores", f"{key_of(VERSION, table.stem, tools.classifier_digest)}.arrow")


def stored(tools: Tools, part: Part) -> Place | None:
    if not (table := documents.stored(tools, part)):
        return None
    paths = [path_for(tools, table), *own_signals.paths(tools, part, table)]
    return paths[0] if all(map(tools.store.has, paths)) else None


def make(tools: Tools, part: Part) -> Place:
    table = documents.make(tools, part)
    own_signals.make(tools, part, table)
    if not tools.store.has(path := path_for(tools, table)):
        columns = numbers(read_table(table))
        if table != tools.just_read:
            documents.check_tokens(tools, table, model=True)
        tokens = documents.open_tokens(tools, table, model=True)
        write_table(path, pa.table(predict(tools.classifier, tokens, columns)))
    return path


def without_storing(tools: Tools, part: Part) -> pa.Table:
    """The part's documents and scores in one table."""
    schema = pa.schema([*documents.SCHEMA, ("score", pa.float32()), ("junk", pa.float32())])
    with formats.fetching(part.pieces):
        batches = [
            pa.record_batch(
                [*batch.columns, *predict(tools.classifier, tokens, numbers(batch)).values()], schema=schema
            )
            for batch, _, tokens, _ in documents.analyse(tools, part)
        ]
    return pa.Table.from_batches(batches, schema).combine_chunks()
