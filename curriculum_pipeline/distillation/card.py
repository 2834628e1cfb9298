"""A distilled classifier's card: agreement with the teacher at each hop, so that a user sees where it was lost."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from curriculum_pipeline.classifier.describing import describe
from curriculum_pipeline.classifier.intervals import detailed_agreement
from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.classifier.train import predict_texts
from curriculum_pipeline.labeling.evolve import Evolution
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline.report.wording import aligned
from curriculum_pipeline.storage.files import write_bytes

VERSION = 1
SHOWN = {
    "spearman": "Spearman",
    "mean_absolute_error": "mean error",
    "junk_precision": "junk precision",
    "junk_recall": "junk recall",
}


def account(model: Classifier, taught: LabelSet, evolution: Evolution | None, test: Labels) -> dict[str, Any]:
    """The card's `distillation` entry. It holds no time, path or address, so that the file is reproducible."""
    hops = {}
    if evolution:
        hops["labeler, starting prompt"] = evolution.before
        if len(evolution.candidates) > 1:
            hops["labeler, after GEPA"] = evolution.after
    hops["classifier"] = detailed_agreement(test, *predict_texts(model, test.texts), model.rubric)
    return {
        "version": VERSION,
        "teacher": taught.source,
        "corrected": taught.corrected,
        "labeler": evolution and evolution.labeler,
        "prompt": evolution and evolution.prompt,
        "agreement": hops,
    }


def summary(model: Classifier) -> str:
    table = agreement_table(model.card["distillation"]["agreement"])
    return f"{describe(model.card)}\nAgreement with the teacher on the test split, with 95% intervals:\n{table}"


def write(model: Classifier, path: Path) -> None:
    text = "\n\n".join([summary(model), *confusion_tables(model)])
    write_bytes(path, f"{text}\n".encode())


def agreement_table(hops: dict[str, dict[str, Any]]) -> str:
    rows = [["", "documents", *SHOWN.values()]]
    rows += [[hop, f"{found['documents']:,}", *(_cell(found, name) for name in SHOWN)] for hop, found in hops.items()]
    return aligned(rows)


def confusion_tables(model: Classifier) -> Iterator[str]:
    names = {"score": list(map(str, range(model.rubric.low, model.rubric.high + 1))), "junk": ["not junk", "junk"]}
    for hop, figures in model.card["distillation"]["agreement"].items():
        for kind, counts in figures["confusion"].items():
            rows = [[name, *map(str, row)] for name, row in zip(names[kind], counts, strict=True)]
            yield f"{hop}: {kind}, with the teacher's in rows\n{aligned([['', *names[kind]], *rows])}"


def _cell(figures: dict[str, Any], name: str) -> str:
    if figures[name] is None:
        return "-"
    interval = figures["intervals"].get(name)
    return f"{figures[name]:.2f}" + (f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "")
