"""What the UI shows of a part and of a whole build.

The UI renders Markdown in descriptions and in `MetadataValue.md`. So names and text from the user's files go only into
text, path, JSON and table values, which it shows as they are.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import dagster as dg
import numpy as np

from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.defs.columns import ROWS, SCHEMA, described
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.shards.manifest import Outline
from curriculum_pipeline.shards.tables import numbers
from curriculum_pipeline.stages.origins import shown
from curriculum_pipeline.stages.tables import read_table
from curriculum_pipeline.storage import Place

Metadata = dict[str, Any]
BINS, BAR, BLOCKS = 20, 40, "▁▂▃▄▅▆▇█"
PLOTTED = ("flesch_reading_ease", "mtld", "compression_ratio")
MOST_ROWS = 100  # Dagster keeps every event's metadata for good.


def path(place: Place) -> dg.PathMetadataValue:
    return dg.MetadataValue.path(shown(place))


def table(rows: Iterable[Mapping[str, Any]]) -> dg.TableMetadataValue:
    """Its columns are those of the first row."""
    records = [dg.TableRecord(dict(row)) for row in rows]
    names = records[0].data if records else ()
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in names]))


def rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


def of_documents(part: Part, stored: Place) -> Metadata:
    columns = numbers(content := read_table(stored))
    known = {name: _known(columns[name]) for name in PLOTTED}
    return {
        "source": shown(part.pieces[0].source.path),
        "files": len({piece.source.path for piece in part.pieces}),
        ROWS: len(content),
        "empty": int(np.sum(columns["tokens"] == 0)),
        "tokens": int(columns["tokens"].sum()),
        "megabytes of text": float(columns["bytes"].sum() / 1e6),
        **{f"{name} histogram": _sparkline(values) for name, values in known.items() if len(values)},
        "path": path(stored),
        SCHEMA: described(content.schema),
    }


def of_scores(stored: Place) -> Metadata:
    content = read_table(stored)
    metadata: Metadata = {ROWS: len(content)}
    for name, column in numbers(content).items():
        if len(values := _known(column)):
            metadata |= {f"mean {name}": float(values.mean()), f"{name} histogram": _sparkline(values)}
            if name == "score":
                metadata["documents by score"] = _bars(values)
    return metadata | {"path": path(stored), SCHEMA: described(content.schema)}


def of_schedule(outline: Outline) -> Metadata:
    return {
        ROWS: sum(count.documents for count in outline.corpus.values()),
        "steps": outline.layout.steps,
        "tokens": outline.tokens,
        "batch tokens": outline.batch_tokens,
        "corpus": {side: count.model_dump() for side, count in outline.corpus.items()},
        "stages": {stage.curriculum_stage: stage.tokens for stage in outline.stages},
        "schedule": outline.settings.schedule,
        "signal": outline.signal,
    }


def of_steps(outline: Outline) -> Metadata:
    steps = outline.steps[:: -(-len(outline.steps) // MOST_ROWS)]
    rows = (
        {"step": step.step, "stage": step.curriculum_stage, "documents": step.documents, "tokens": step.tokens}
        | {f"mean {name}": rounded(mean) for name, mean in step.mean_signals.items()}
        for step in steps
    )
    return {ROWS: len(outline.steps), "plan": table(rows)}


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]


def _sparkline(values: Array) -> str:
    """The outer hundredths are counted in the end bins, or one outlier would squeeze all else into a bin."""
    low, high = np.quantile(values[:: 1 + len(values) // 1000], [0.01, 0.99])
    counts, _ = np.histogram(values.astype(float).clip(low, high), BINS)
    heights = np.ceil(counts / counts.max() * (len(BLOCKS) - 1)).astype(int)
    return f"{low:.3g} {''.join(BLOCKS[height] for height in heights)} {high:.3g}"


def _bars(values: Array) -> dg.MarkdownMetadataValue:
    counts, edges = np.histogram(values.astype(float), BINS)
    lines = (
        f"{low:6.2f} to {high:5.2f} {count:9,} {'█' * round(BAR * count / counts.max())}"
        for low, high, count in zip(edges, edges[1:], counts, strict=False)
    )
    return dg.MetadataValue.md("\n".join(["```", *lines, "```"]))
