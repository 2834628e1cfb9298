"""Whether a new classifier may replace the one in use, and the replacing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.distillation.settings import DistillSettings
from curriculum_pipeline.distillation.tuning import judge, merit
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.stages.pinned import SHIPPED, pin, pinned
from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline.storage.places import printable

# A rubric that is reworded, or whose labels showed no junk, is still the same rubric.
SCALE = {"name", "low", "high", "easy_end"}


@dataclass(frozen=True)
class Verdict:
    passed: bool
    detail: str
    validation: dict[str, dict[str, Any]]  # The figures of the new classifier and of each rival.


def rivals(rubric: Rubric, out: Path) -> dict[str, Classifier]:
    """What a new classifier would replace: the one that builds use for this rubric, and the one in its file."""
    in_use = pinned(rubric.name) or SHIPPED
    paths = {f"the one in use ({in_use.name})": in_use.path}
    if _holds_model(out) and out.read_bytes() != in_use.path.read_bytes():
        paths[f"the one in {printable(out)}"] = out
    models = {name: Classifier.load(path) for name, path in paths.items()}
    scale = rubric.model_dump(include=SCALE)
    return {name: model for name, model in models.items() if model.rubric.model_dump(include=SCALE) == scale}


def compare(new: Classifier, validation: Labels, out: Path) -> Verdict:
    ours = judge(new, validation)
    theirs = {name: judge(model, validation) for name, model in rivals(new.rubric, out).items()}
    if not theirs:
        return Verdict(True, f"No other classifier is in use for {new.rubric.name}.", {"new": ours})
    best = max(theirs, key=lambda name: merit(theirs[name]))
    passed = merit(ours) >= merit(theirs[best])
    detail = (
        f"The new classifier is {'no worse' if passed else 'worse'} than {best} on {len(validation):,} validation "
        f"documents: {_brief(ours)}, against {_brief(theirs[best])}."
    )
    return Verdict(passed, detail, {"new": ours} | theirs)


def settle(verdict: Verdict, candidate: Path, settings: DistillSettings, rubric: Rubric) -> None:
    """Put the candidate in use, or say why not. One that is blocked is written only where it replaces no other."""
    out, content, adopted = settings.out, candidate.read_bytes(), verdict.passed or settings.force
    if adopted or not _holds_model(out):
        with blame(out, "cannot write the model", OSError):
            write_bytes(out, content)
    if not adopted:
        place = out if out.read_bytes() == content else candidate
        raise UserError(
            f"{verdict.detail} So it replaces nothing, and builds go on as before. "
            f"Try it with --model {place}, or put it in use with --force."
        )
    pin(content, printable(Path(out.name)), rubric.name)


def _holds_model(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _brief(figures: dict[str, Any]) -> str:
    spearman = "undefined" if figures["spearman"] is None else f"{figures['spearman']:.3f}"
    return f"Spearman {spearman} and mean error {figures['mean_absolute_error']:.2f}"
