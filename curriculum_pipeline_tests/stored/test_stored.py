"""Files that each version of a format wrote. Every later release must open them whole, so never write them again.

The output folders are in `shards/format-N`.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
import zstandard

import curriculum_pipeline as cp
from curriculum_pipeline.distillation.sample import PARTS, SPLITS, Sample
from curriculum_pipeline.editions.intake import Intake
from curriculum_pipeline.editions.pins import Pins
from curriculum_pipeline.labeling.budget import Budget
from curriculum_pipeline.labeling.corrections import apply_corrections
from curriculum_pipeline.labeling.evolve import Evolution
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline.labeling.store import AnswerStore
from curriculum_pipeline.probe.results import Probed
from curriculum_pipeline.stages.upkeep import Use

HERE = Path(__file__).parent
DISTILLED = HERE / "distillation-1"


def test_a_pinned_model_of_format_1_gives_the_scores_that_it_gave(home, tmp_path):
    (home / "classifiers").mkdir(parents=True)
    digest = json.loads(Path(shutil.copy(DISTILLED / "pinned.json", home)).read_text())["by_rubric"]["learnability"]
    model = zstandard.decompress((HERE / "model-1.zst").read_bytes())
    (home / f"classifiers/{digest['digest']}.safetensors").write_bytes(model)
    assert cp.score(HERE / "corpus.jsonl", tmp_path / "scores.jsonl").model.origin == "distilled"
    new, old = (pl.read_ndjson(path) for path in (tmp_path / "scores.jsonl", HERE / "sidecar-1.jsonl"))
    for name in ("score", "junk"):
        assert new[name].to_list() == pytest.approx(old[name].to_list(), abs=1e-5)


def test_a_sidecar_of_format_1_still_filters(tmp_path):
    cp.filter(HERE / "corpus.jsonl", tmp_path / "kept.jsonl", scores=HERE / "sidecar-1.jsonl", threshold=5)
    expected = pl.read_ndjson(HERE / "corpus.jsonl").filter(pl.read_ndjson(HERE / "sidecar-1.jsonl")["score"] >= 5)
    assert 0 < len(expected) < 150
    assert pl.read_ndjson(tmp_path / "kept.jsonl").equals(expected)


def test_a_distillations_files_of_format_1(tmp_path):
    sample, labels = Sample(DISTILLED / "sample.parquet"), LabelSet.load(DISTILLED / "teacher_labels.jsonl")
    documents = sample.documents(*SPLITS)
    assert (len(documents), len(sample.documents(*PARTS))) == (55, 60)
    assert all(label.score == int(text.split()[2][:-1]) % 11 for text, label in labels.pair(documents))
    assert len(labels.by_id) == 55
    assert apply_corrections(labels, documents, DISTILLED / "learnability-0-10.jsonl").corrected == 1
    assert "Count carefully" in Evolution.load(DISTILLED / "prompt.json").prompt

    answers, spending = (Path(shutil.copy(DISTILLED / f"{name}.sqlite", tmp_path)) for name in ("answers", "spending"))
    with closing(sqlite3.connect(answers)) as database:
        keys = [key for (key,) in database.execute("SELECT key FROM answers")]
    with AnswerStore(answers) as store:
        assert len(keys) > 115
        assert all(map(store.get, keys))
    with Budget(spending, "c43af63b7fdbfcf9fead80eeb699c864", 20) as budget:
        assert budget.spent == pytest.approx(0.56)


def test_the_records_of_editions_the_store_and_a_probe_in_format_1():
    intake = Intake.load(HERE / "editions-1/intake.json")
    assert (intake.edition, intake.build.steps, [source.size for [source] in intake.sources]) == (1, 3, [34814])
    assert ".held-out.bin" in Pins.find(HERE / "editions-1/pins.json").files
    assert any(name.endswith(".tokens") for name in Use.model_validate_json((HERE / "use-1.json").read_bytes()).files)
    stored = json.loads((HERE / "probe-1.json").read_text())
    assert stored.items() <= Probed.load(HERE / "probe-1.json").model_dump(mode="json").items()
