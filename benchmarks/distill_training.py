"""Time the classifier hop on a large sample, and report its peak memory.

The bundled classifier, with noise, stands in for the teacher and the labeler. The sample and their files are made
first. The hop then runs in a fresh process, through `curriculum distill`, which finds those files and asks no model.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
import orjson

from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.classifier.train import predict_texts
from curriculum_pipeline.distillation.chain import Distillation
from curriculum_pipeline.distillation.sample import SPLITS
from curriculum_pipeline.distillation.settings import DistillSettings
from curriculum_pipeline.labeling.agreement import compare
from curriculum_pipeline.labeling.evolve import Evolution
from curriculum_pipeline.labeling.labels import Label, LabelSet
from curriculum_pipeline.labeling.prompts import Document
from curriculum_pipeline.labeling.search import Candidate
from curriculum_pipeline.workers import Workers


def stand_in(documents: list[Document], noise: float) -> LabelSet:
    model = Classifier.load(BUNDLED)
    scores, junk = predict_texts(model, [text for _, text in documents])
    scores = (scores + np.random.default_rng(len(documents)).normal(0, noise, len(scores))).clip(0, 10)
    labels = map(Label, scores.tolist(), junk.tolist())
    return LabelSet(model.rubric, "stand-in", dict(zip((doc_id for doc_id, _ in documents), labels, strict=True)))


def prepare(settings: DistillSettings) -> None:
    with Workers(settings.workers) as workers:
        chain, started = Distillation(settings, workers, print), time.perf_counter()
        sample = chain.draw_sample()
    print(f"Drawn in {time.perf_counter() - started:.0f} s, from {sample.about.share_read:.0%} of the corpus.")
    stand_in(sample.documents(*SPLITS), 0.5).save(settings.teacher_labels)
    taught, test = chain.teach(), sample.documents("test")
    figures, prompt = compare(stand_in(test, 1), taught, test), chain.given.prompt
    start = Candidate(prompt=prompt, parent=None, outcome="start", train_score=None, validation_score=None)
    kept = Evolution(prompt=prompt, rubric=chain.rubric, labeler="", candidates=[start], before=figures, after=figures)
    kept.save(chain.prompt_path)
    for part in sample.parts:
        stand_in(sample.documents(part), 1).save(chain.part_path(part))


def measure(settings: DistillSettings, config: Path) -> None:
    config.write_bytes(orjson.dumps(settings.model_dump(mode="json", exclude_defaults=True)))
    program, started = Path(sys.executable).with_name("curriculum"), time.perf_counter()
    _, status, usage = os.wait4(os.spawnl(os.P_NOWAIT, program, program, "distill", "--config", config), 0)
    print(f"{time.perf_counter() - started:.0f} s, {usage.ru_maxrss * 1024 / 1e9:.1f} GB at the peak.")
    sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="It needs that many different documents.")
    parser.add_argument("folder", type=Path, help="A new folder for the working state.")
    parser.add_argument("--documents", type=int, default=500_000)
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True)
    os.environ["CURRICULUM_HOME"] = str(folder / "home")
    LabelSet(Classifier.load(BUNDLED).rubric, "", {}).save(folder / "teacher.jsonl")
    settings = DistillSettings(
        inputs=arguments.corpus,
        out=folder / "model.safetensors",
        labeler_documents=arguments.documents,
        teacher_labels=folder / "teacher.jsonl",
        no_gepa=True,
        force=True,
        workers=1,
    )
    prepare(settings)
    measure(settings, folder / "settings.yaml")
