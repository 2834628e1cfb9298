"""`curriculum score`: a line of JSON for each document, in input order. It keeps no tokens."""

import itertools
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from curriculum_pipeline.classifier.grading import label_of
from curriculum_pipeline.config import ScoreSettings
from curriculum_pipeline.corpus import formats, llmc, streams
from curriculum_pipeline.corpus.files import Source, discover
from curriculum_pipeline.corpus.jsonl import read_records
from curriculum_pipeline.corpus.parts import pack
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.filtering.scores import VERSION
from curriculum_pipeline.shards.tables import score_column
from curriculum_pipeline.stages import scores
from curriculum_pipeline.stages.origins import RowCounter, shown
from curriculum_pipeline.stages.pinned import Choice
from curriculum_pipeline.stages.skipping import Skipping
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place, atomic
from curriculum_pipeline.workers import Workers


class Scored(NamedTuple):
    documents: int
    empty: int
    leading_tokens_left_out: int
    model: Choice
    skipped: int  # Damaged records, which are not counted as empty.
    first_skipped: list[str]


def write_sidecar(settings: ScoreSettings, workers: Workers) -> Scored:
    tools, out = Tools(settings), settings.out
    if out.exists() and not _is_sidecar(out):
        raise UserError(f"{out}: exists, and is not a file of scores. Choose another --out.")
    real, rubric = out.resolve(), tools.classifier.rubric
    found, _ = discover(settings.inputs, lambda path: path == real or tools.store.is_working_state(path))
    sources, left_out = llmc.join(found, tools.reading.tokenizer)
    parts = pack(formats.cut(sources, tools.reading, workers, tools.store))
    counter, documents, empty = RowCounter(source.path for source in sources), 0, 0
    tables = workers.map(partial(scores.without_storing, tools), parts, [part.size for part in parts], "scoring")
    digest, skipping = cache(Source.digest), Skipping(tools.reading.skip_bad_records)
    with (
        blame(out, "cannot write it", OSError),
        atomic(out) as draft,
        streams.writing(draft, streams.compression(out)) as file,
    ):
        for part, table in zip(parts, tables, strict=True):
            origins = counter.origins(part, table["piece"].to_numpy())
            skipping.add(part, table, origins)
            columns = origins.describe(table, rubric)
            if skipping.allowed:
                columns["skipped"] = pc.replace_substring_regex(table["problem"], "^.*?: ", "", max_replacements=1)
            first = {"doc_id": columns["doc_id"], "score": columns[score_column(rubric)]}
            if tools.classifier.has_labels:
                columns.pop("label", None)  # A rubric of that name has its score in `score`.
                first["label"] = pa.array(label_of(table["score"].to_numpy()), from_pandas=True).cast(pa.int8())
            digests = pa.array([digest(piece.source) for piece in part.pieces]).take(table["piece"])
            frame = pl.DataFrame(pa.table(first | columns | {"source_digest": digests}).drop_columns("byte_offset"))
            file.write(frame.with_columns(format_version=VERSION).write_ndjson().encode())
            documents, empty = documents + len(frame), empty + frame["score"].null_count()
        formats.for_each(Source.require_unchanged, sources)
        skipped = [shown(str(record)) for record in skipping.listed()]
        if not documents:
            raise UserError(f"{', '.join(map(str, settings.inputs))}: the corpus is empty.")
    return Scored(documents, empty - skipping.count, sum(left_out.values()), tools.choice, skipping.count, skipped)


def _is_sidecar(path: Place) -> bool:
    with suppress(UserError):
        first = itertools.islice(read_records(path), 1)
        return path.is_file() and all({"doc_id", "score", "format_version"} <= set(record) for _, record in first)
    return False
