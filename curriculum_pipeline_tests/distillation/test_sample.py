import json
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from curriculum_pipeline.corpus.holdout import Side, Split
from curriculum_pipeline.distillation import survey
from curriculum_pipeline.distillation.chain import Distillation
from curriculum_pipeline.distillation.sample import PARTS, SPLITS
from curriculum_pipeline.distillation.settings import DistillSettings
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.workers import Workers
from curriculum_pipeline_tests.distillation.world import folder, numbers, text, write_corpus


def drawn(inputs="corpus", **settings):
    """The numbers of the documents in each of the teacher's splits, and in the labeler's parts."""
    chosen = DistillSettings(inputs=inputs, out="model", **{"teacher_documents": 50} | settings)
    Distillation(chosen, Workers(1), print).draw_sample()
    return [*map(numbers, SPLITS), numbers(*PARTS)]


def test_it_holds_no_duplicate_no_empty_text_and_no_validation_document():
    copies = [text(1), text(2).upper(), text(3).replace(" ", "  "), "", " \n", None]
    Path("corpus/b.jsonl").write_text("\n".join(json.dumps({"text": copy}) for copy in copies))
    write_corpus("val.jsonl", range(100, 150))
    splits = drawn(val="val.jsonl")
    assert list(map(len, splits)) == [30, 10, 10, 50]
    assert sorted(n for split in splits for n in split) == list(range(100))


def test_it_leaves_out_exactly_what_a_build_holds_out():
    hashes = Ragged.from_texts(map(text, range(150))).hashes()
    sides = Split.holding_out(0.3, 7, list).sides({"text_hash": hashes, "tokens": np.ones(150)})
    kept = sorted(n for split in drawn(holdout=0.3, seed=7) for n in split)
    assert kept == np.flatnonzero(sides == Side.train).tolist() and len(kept) < 125


def test_it_depends_on_the_seed_and_not_on_paths_or_the_labelers_count():
    first = drawn()
    write_corpus("moved/z.jsonl", range(80))
    write_corpus("moved/y.jsonl", range(80, 150))
    assert drawn("moved", labeler_documents=5)[:3] == first[:3] != drawn(seed=1)[:3]


def test_a_large_corpus_is_read_in_part_and_every_file_has_its_share(monkeypatch):
    monkeypatch.setattr("curriculum_pipeline.corpus.lines.PIECE_BYTES", 5000)
    monkeypatch.setattr(survey, "FEWEST_BYTES", 0)
    for dump, size in enumerate([3000, 3000, 6000]):
        write_corpus(f"dumps/{dump}.jsonl", range(10_000 * dump, 10_000 * dump + size))
    *taught, pool = drawn("dumps", teacher_documents=600, labeler_documents=2400)
    sample = folder().sample()
    assert sample.about.share_read < 0.35 and [sample.counts[part] for part in sample.parts] == [1200, 1200]
    for chosen in (pool, [n for split in taught for n in split]):
        counts = Counter(n // 10_000 for n in chosen)
        assert np.allclose([counts[dump] / len(chosen) for dump in range(3)], [0.25, 0.25, 0.5], atol=0.06)
    table = pq.read_table(sample.path).to_pylist()
    assert all(Path(row["source"]).stem == str(int(row["text"].split()[2][:-1]) // 10_000) for row in table)


def test_a_new_dump_is_taken_in_unless_an_older_sample_is_asked_for():
    first = drawn()
    Path("kept.parquet").write_bytes(folder().sample_path.read_bytes())
    write_corpus("corpus/new.jsonl", range(1000, 1150))
    assert drawn(keep_sample=True) == first
    assert max(drawn()[0]) >= 1000
    assert drawn(sample="kept.parquet") == first


def test_by_default_the_teacher_leaves_half_of_a_small_corpus_to_the_labeler():
    assert list(map(len, drawn(teacher_documents=None, holdout=0))) == [45, 15, 15, 75]
    assert list(map(len, drawn(teacher_documents=None, holdout=0, no_labeler=True))) == [90, 30, 30, 0]
