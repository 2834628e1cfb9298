"""How well predictions agree with labels."""

from typing import Any

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score

from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.ragged import Array

JUNK_THRESHOLD = 0.5
FIGURES = {
    "spearman": "Spearman",
    "mean_absolute_error": "mean error",
    "junk_average_precision": "junk AP",
    "junk_precision": "precision",
    "junk_recall": "recall",
}
# A source with fewer documents gets no figures of its own: they would be noise.
MIN_SOURCE = 30


def agreement(labels: Labels, scores: Array, junk: Array | None) -> dict[str, Any]:
    """The count of documents and each of `FIGURES`, which is None where these labels leave it undefined."""
    figures: dict[str, Any] = {"documents": len(labels)} | dict.fromkeys(FIGURES)
    if len(labels):
        figures["mean_absolute_error"] = float(np.abs(scores - labels.scores).mean())
        if np.ptp(scores) and np.ptp(labels.scores):
            figures["spearman"] = float(spearmanr(scores, labels.scores).statistic)
    if junk is not None and labels.junk is not None:
        truth, flagged = labels.junk.astype(bool), junk >= JUNK_THRESHOLD
        if truth.any():
            figures["junk_average_precision"] = float(average_precision_score(truth, junk))
            figures["junk_recall"] = float(flagged[truth].mean())
        if flagged.any():
            figures["junk_precision"] = float(truth[flagged].mean())
    return figures


def breakdown(labels: Labels, scores: Array, junk: Array | None) -> dict[str, Any]:
    """`agreement` over all documents, with that of each sizeable source under `sources`."""
    members: dict[str | None, list[int]] = {}
    for row, source in enumerate(labels.sources or ()):
        members.setdefault(source, []).append(row)
    sources = {
        source: agreement(labels.take(np.array(rows)), scores[rows], None if junk is None else junk[rows])
        for source, rows in sorted(members.items(), key=lambda item: -len(item[1]))
        if source and MIN_SOURCE <= len(rows) < len(labels)
    }
    return agreement(labels, scores, junk) | {"sources": sources}


def table(figures: dict[str, Any]) -> str:
    """A `breakdown`, for the terminal."""
    groups = [("all", figures), *figures["sources"].items()]
    width = max(len(name) for name, _ in groups)
    lines = [("", ["documents", *FIGURES.values()])] + [
        (name, [f"{group['documents']:,}", *("-" if group[key] is None else f"{group[key]:.3f}" for key in FIGURES)])
        for name, group in groups
    ]
    return "\n".join(f"  {name:{width}}" + "".join(f"{cell:>12}" for cell in cells) for name, cells in lines)


def describe(card: dict[str, Any]) -> str:
    """A model's card, for the terminal."""
    data = card["data"]
    junk = f", {data['junk']:,} of them junk" if data["junk"] is not None else ""
    lines = [f"Trained on {data['documents']:,} documents{junk}.", *card["notes"]]
    if "held_out" in card:
        lines += ["Agreement with the labels of documents that were kept back:", table(card["held_out"])]
    if card.get("refitted"):
        lines.append("The model was then fitted again on all documents, those included.")
    return "\n".join(lines)
