"""The commands, as Python functions. Keywords are the settings' names; faults are `UserError`s.

Each imports its machinery when it is called, which keeps `import curriculum_pipeline` and `--help` quick.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from curriculum_pipeline.config import BuildSettings, PlanSettings, ScoreSettings, TrainSettings, validated
from curriculum_pipeline.distillation.settings import DistillSettings
from curriculum_pipeline.editions.settings import GcSettings, WatchSettings
from curriculum_pipeline.filtering.settings import FilterSettings
from curriculum_pipeline.probe.settings import ProbeSettings
from curriculum_pipeline.process import collecting_rarely
from curriculum_pipeline.storage.places import Place, place

if TYPE_CHECKING:
    from curriculum_pipeline.classifier.model import Classifier
    from curriculum_pipeline.distillation.chain import Distilled
    from curriculum_pipeline.editions.cleanup import Freed
    from curriculum_pipeline.editions.making import Edition
    from curriculum_pipeline.probe.results import Probed
    from curriculum_pipeline.shards.explain.answer import Explanation
    from curriculum_pipeline.shards.manifest import Manifest, Outline
    from curriculum_pipeline.shards.verify import Verification
    from curriculum_pipeline.stages.filtering import Filtered
    from curriculum_pipeline.stages.pinned import Choice
    from curriculum_pipeline.stages.sidecar import Scored

Inputs = str | Place | Sequence[str | Place]


@dataclass(frozen=True)
class Built:
    manifest: "Manifest"
    folder: Place
    up_to_date: bool  # The folder already held this build.
    passed_over: list[Place]  # Files among the inputs that are in no known format.
    model: "Choice"


@collecting_rarely()
def build(inputs: Inputs, out: str | Place, *, progress: bool = False, **settings: Any) -> Built:
    """Materialize the assets, from the corpus to the manifest."""
    chosen = validated(BuildSettings, {"inputs": inputs, "out": out, **settings}, "build")
    from curriculum_pipeline.stages.build import Build

    with Build.open(chosen, progress) as stages:
        stages.prepare()
        from curriculum_pipeline.defs.launch import materialize
        from curriculum_pipeline.defs.runs import open_instance

        with open_instance() as instance:
            manifest, up_to_date = materialize(stages, instance)
        return Built(manifest, chosen.out, up_to_date, stages.corpus.passed_over, stages.tools.choice)


@collecting_rarely()
def plan(inputs: Inputs, *, progress: bool = False, **settings: Any) -> "Outline":
    """What a build with these settings would hold. It scores what is not yet scored, and writes no shards."""
    chosen = validated(PlanSettings, {"inputs": inputs, **settings}, "plan")
    from curriculum_pipeline.stages.build import Build

    with Build.open(chosen, progress) as stages:
        stages.prepare(publishing=False)
        from curriculum_pipeline.defs.launch import materialize_scores
        from curriculum_pipeline.defs.runs import open_instance

        with open_instance() as instance:

            def preview() -> "Outline":
                materialize_scores(stages, instance)
                return stages.preview()

            return stages.mending(preview)


@collecting_rarely()
def next_edition(inputs: Inputs, out: str | Place, *, progress: bool = False, **settings: Any) -> "Edition":
    """Publish the next edition under `out`, if a dump under `inputs` is new or changed, and complete."""
    chosen = validated(WatchSettings, {"inputs": inputs, "out": out, **settings}, "next_edition").anchored()
    from curriculum_pipeline.defs.launch import materialize
    from curriculum_pipeline.defs.runs import open_instance
    from curriculum_pipeline.editions.making import make_now

    with open_instance() as instance:
        return make_now(chosen, lambda stages: materialize(stages, instance), progress)


def gc(folder: str | Place | None = None, **settings: Any) -> "Freed":
    """Free the working files that no output needs. With `keep`, also delete the older editions in `folder`."""
    from curriculum_pipeline.editions.cleanup import collect

    return collect(validated(GcSettings, {"folder": folder, **settings}, "gc"))


def export_scores(folder: str | Place, out: str | Path, *, overwrite: bool = False) -> int:
    """Write a build's scores as one CSV or Parquet file, and count its rows."""
    from curriculum_pipeline.stages.export import export_scores

    return export_scores(place(folder), Path(out), overwrite)


def verify(folder: str | Place) -> "Verification":
    """Re-read a build's files, and check them against its manifest and the schedule's promises."""
    from curriculum_pipeline.shards.verify import verify_folder

    return verify_folder(place(folder))


def explain(
    folder: str | Place,
    *,
    shard: int | str | None = None,
    token: int | None = None,
    batch: int | None = None,
    doc: str | None = None,
    limit: int | None = None,
    tokenizer: str | Path | None = None,
) -> "Explanation":
    """The documents in a `shard`, at one `token` of it or in a `batch`, or where the document `doc` went, and why."""
    from curriculum_pipeline.shards.explain.question import explain

    return explain(place(folder), shard, token, batch, doc, limit, Path(tokenizer) if tokenizer else None)


@collecting_rarely()
def score(inputs: Inputs, out: str | Path, *, progress: bool = False, **settings: Any) -> "Scored":
    """Write a line of JSON with the signals of each document, in input order."""
    chosen = validated(ScoreSettings, {"inputs": inputs, "out": out, **settings}, "score")
    from curriculum_pipeline.stages.sidecar import write_sidecar
    from curriculum_pipeline.workers import Workers

    with Workers(chosen.workers, progress, chosen.model_bytes) as workers:
        return write_sidecar(chosen, workers)


def filter(inputs: Inputs, out: str | Path, *, scores: str | Path, **settings: Any) -> "Filtered":
    """Copy the documents that `threshold` or `top` keeps, going by the file that `score` wrote."""
    chosen = validated(FilterSettings, {"inputs": inputs, "out": out, "scores": scores, **settings}, "filter")
    from curriculum_pipeline.stages.filtering import write_filtered

    return write_filtered(chosen)


def train(inputs: Inputs, out: str | Path, **settings: Any) -> "Classifier":
    """Train a classifier on labelled documents, and save it."""
    chosen = validated(TrainSettings, {"inputs": inputs, "out": out, **settings}, "train")
    from curriculum_pipeline.stages.training import train_model

    return train_model(chosen)


def distill(inputs: Inputs, out: str | Path, *, progress: bool = True, **settings: Any) -> "Distilled":
    """Materialize the assets from the sample to a classifier, which builds then use. This calls language models.

    `progress` also prints the estimated cost. A classifier that is worse than the one in use raises a `UserError`.
    """
    chosen = validated(DistillSettings, {"inputs": inputs, "out": out, **settings}, "distill")
    from curriculum_pipeline.defs.distill_launch import materialize
    from curriculum_pipeline.distillation.chain import Distillation
    from curriculum_pipeline.workers import Workers

    with Workers(chosen.workers, progress) as workers:
        return materialize(Distillation(chosen, workers, lambda line: print(line, flush=True) if progress else None))


def run_probe(inputs: Inputs, out: str | Path, *, progress: bool = False, **settings: Any) -> "Probed":
    """Materialize `probe`: train a small GPT on several schedules, and compare each with a random order."""
    chosen = validated(ProbeSettings, {"inputs": inputs, "out": out, **settings}, "probe")
    from curriculum_pipeline.defs.probe_assets import materialize
    from curriculum_pipeline.probe.experiment import Experiment

    return materialize(Experiment(chosen, build, lambda line: print(line, flush=True) if progress else None))


def export_labels(model: str | Path, sheet: str | Path) -> int:
    """Write the teacher's labels behind `model`, a distillation's `out`, to a new CSV file, and count its rows."""
    from curriculum_pipeline.distillation.sheets import export_sheet

    return export_sheet(Path(model), Path(sheet))


def import_labels(model: str | Path, sheet: str | Path) -> int:
    """Keep the rows that were changed in an exported sheet as corrections, and count them."""
    from curriculum_pipeline.distillation.sheets import import_sheet

    return import_sheet(Path(model), Path(sheet))
