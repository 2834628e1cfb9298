import shutil
import threading

import pytest

from curriculum_pipeline import UserError, build, gc, verify
from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.editions import making
from curriculum_pipeline.shards.output import STAGING, Output
from curriculum_pipeline.stages import scores
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.editions.world import FIRST, SECOND, grow_old, without_dagster


def built(inputs, out):
    with Build.open(BuildSettings(inputs=inputs, out=out, steps=2)) as stages:
        without_dagster(stages)
    return Output(out).manifest()


def stored(home, kind="scores"):
    return set((home / kind).iterdir())


def test_editions_go_only_on_request_and_foreign_files_never(world, curriculum):
    for seed in (1, 2, 3):
        world.drop(FIRST, "a.jsonl", seed)
        world.make_quickly()
    (mine := world.edition(1) / "scores" / "notes.txt").write_text("mine")
    (paper := world.home / "documents" / f"{'a' * 32}.pdf").write_text("mine")
    grow_old(world.home)
    before, scores = corpora.contents(world.out), stored(world.home)
    assert curriculum("gc", world.out)[0] == 0
    status, out, _ = curriculum("gc", world.out, "--keep", 1, "--dry-run")
    assert (status, corpora.contents(world.out), stored(world.home)) == (0, before, scores)
    assert "Would delete editions 1, 2." in out

    assert curriculum("gc", world.out, "--keep", 1)[1] == out.replace("Would delete", "Deleted").replace(
        "Would free", "Freed"
    )
    assert sorted(path.name for path in (world.out / "editions").iterdir()) == ["1", "3", "latest"]
    assert list(corpora.contents(world.edition(1))) == ["scores/notes.txt"]
    assert mine.exists()
    assert paper.exists()
    assert len(stored(world.home)) == len(scores) - 2
    assert verify(world.edition(3)).passed
    kept = stored(world.home)
    world.drop(SECOND, "b.jsonl", 4)
    world.make_quickly()
    assert len(stored(world.home) - kept) == 1
    for arguments in ([world.out, "--keep", 0], ["--keep", 1], [world.root, "--keep", 1], [world.root / "no"]):
        assert curriculum("gc", *arguments)[0] == 1


def test_results_stay_while_their_output_does_or_they_are_recent(tmp_path, home):
    for name in "ab":
        built(corpora.write_jsonl(tmp_path / f"{name}.jsonl", corpora.texts(50, ord(name))), tmp_path / name)
    shutil.rmtree(tmp_path / "a")
    (tmp_path / "b" / "manifest.json").write_text("from a newer release")
    draft = home / "documents" / f".{'0' * 32}.arrow.12345678.partial"
    draft.write_text("being written")
    assert (freed := gc()).files == 0
    assert freed.spared_bytes > 0
    assert gc(grace_hours=0).bytes > 0
    assert len(stored(home)) == 1
    assert draft.exists()
    grow_old(home)
    gc()
    assert not draft.exists()


def test_staging_goes_only_when_it_is_old_and_nobody_holds_it(tmp_path, home, monkeypatch):
    monkeypatch.setattr(Build, "publish", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        build("sample:", out := tmp_path / "out", steps=2)
    gc(out)
    assert (out / STAGING).exists()
    grow_old(out)
    with Output(out).locked():
        (other := threading.Thread(target=gc, args=[out])).start()
        other.join()
    assert (out / STAGING).exists()
    assert gc(out).bytes > 0
    assert not (out / STAGING).exists()


def test_a_build_whose_results_are_collected_under_it_gives_the_same_bytes(tmp_path, home, monkeypatch):
    clean = built("sample:", tmp_path / "clean")
    shutil.rmtree(tmp_path / "clean")
    work, freed = Build.schedule, []

    def after_collecting(*arguments):
        freed.append(freed or gc(tmp_path / "out", grace_hours=0).files)
        return work(*arguments)

    monkeypatch.setattr(Build, "schedule", after_collecting)
    assert build("sample:", tmp_path / "out", steps=2).manifest.shards == clean.shards
    assert freed[0] > 0
    assert verify(tmp_path / "out").passed


def test_an_edition_that_is_under_way_keeps_its_parts_beyond_the_grace(world):
    world.drop(FIRST, "a.jsonl", 1)

    def read_and_stop(stages):
        scores.make(stages.tools, stages.corpus.select().parts[0])
        raise UserError("stopped")

    with pytest.raises(UserError, match="stopped"):
        making.make_now(world.watch(), read_and_stop)
    gc(grace_hours=0)
    assert len(stored(world.home)) == 1
    shutil.rmtree(world.out)
    gc(grace_hours=0)
    assert not stored(world.home)
