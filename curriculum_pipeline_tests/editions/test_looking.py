import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum_pipeline import UserError
from curriculum_pipeline.editions.backfill import Try, batches, decide
from curriculum_pipeline.editions.looking import look
from curriculum_pipeline.editions.settings import WatchSettings
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline_tests.editions.world import FIRST, SECOND, grow_old


@pytest.fixture
def wait(monkeypatch):
    """Move the watcher's clock on by some minutes."""
    clock = time.time
    ahead = [0]
    monkeypatch.setattr(time, "time", lambda: clock() + 60 * sum(ahead))
    return ahead.append


def due(world, **settings):
    intake = look(world.watch(**{"quiet_minutes": 30} | settings)).intake
    return sorted(file.path.name for file in intake.files) if intake else None


def accept(world):
    """As if the edition had been built."""
    shelf, intake = Shelf(world.out), look(world.watch()).intake
    shelf.adopt(intake)
    shelf.point_to(intake.edition)


def test_a_growing_dump_waits_whatever_its_files_times_say(world, wait):
    world.drop(FIRST, "a.jsonl", 1, 1)
    grow_old(world.root, 1000)
    assert due(world) is None
    wait(20)
    world.drop(FIRST, "b.jsonl", 2, 1)
    world.drop("", "alone.jsonl", 3, 1)
    assert due(world) is None
    wait(20)
    world.drop("", "later.jsonl", 4, 1)
    assert due(world) is None
    wait(11)
    assert due(world) == ["a.jsonl", "alone.jsonl", "b.jsonl"]


def test_a_dump_that_is_days_old_needs_no_second_look(world, wait):
    world.drop(FIRST, "a.jsonl", 1, 1)
    wait(2 * 24 * 60)
    assert due(world) == ["a.jsonl"]


@pytest.mark.parametrize(
    "name",
    [
        "b.parquet.partial",
        ".b.parquet.Xy12Zq",
        "b.parquet.1a2B3c4D",
        "b.tmp.jsonl",
        "a.jsonl.aria2",
        "b.parquet_.gstmp",
        "_temporary/0/b.jsonl",
        "deeper/b.parquet._COPYING_",
    ],
)
def test_a_temporary_file_holds_its_dump_back(world, name):
    world.drop(FIRST, "a.jsonl", 1, 1)
    world.drop(SECOND, "other.jsonl", 1, 1)
    (world.root / FIRST / "README.md").touch()
    (draft := world.root / FIRST / name).parent.mkdir(parents=True, exist_ok=True)
    draft.touch()
    assert due(world, quiet_minutes=0) == ["other.jsonl"]
    draft.unlink()
    assert due(world, quiet_minutes=0) == ["a.jsonl", "other.jsonl"]


def test_a_missing_marker_becomes_a_fault_after_a_day(world, wait):
    world.drop("2027-01", "a.jsonl", 1, 1)
    watch = world.watch(marker="_SUCCESS")
    assert list(look(watch).waiting.values()) == ["it has no _SUCCESS."]
    wait(25 * 60)
    assert "has no _SUCCESS" in look(watch).faults[str(world.root / "2027-01")]
    (world.root / "2027-01" / "_SUCCESS").touch()
    assert look(watch).intake


def test_nothing_is_made_while_an_old_file_is_being_replaced(world, wait):
    for name in "ab":
        world.drop(FIRST, f"{name}.jsonl", 1, 1)
    accept(world)
    world.drop(SECOND, "c.jsonl", 2, 1)
    assert due(world) is None
    wait(3 * 24 * 60)
    (world.root / FIRST / "b.jsonl").unlink()
    assert due(world) is None
    wait(31)
    assert due(world) == ["a.jsonl", "c.jsonl"]


def test_a_root_may_start_empty_but_not_vanish(world):
    assert "no such file" in look(world.watch()).waiting[str(world.root)]
    world.drop(FIRST, "a.jsonl", 1, 1)
    accept(world)
    shutil.rmtree(world.root)
    with pytest.raises(UserError, match="Edition 1 read from there"):
        look(world.watch())


@pytest.mark.parametrize(
    ("line", "message"),
    [("quiet: 3", "Did you mean"), ("overwrite: true", "never replaced"), ("cron: daily", "`cron` is not a schedule")],
)
def test_a_bad_watch_file_is_named(world, curriculum, line, message):
    path = world.watch_file()
    path.write_text(f"{path.read_text()}{line}\n")
    status, _, error = curriculum("ui", "--watch", path)
    assert status == 1
    assert message in error
    assert str(path) in error


@given(st.integers(0, 40), st.integers(1, 5), st.integers(1, 9), st.integers(0, 2), st.randoms())
def test_a_backfill_keeps_its_bounds_and_ends(parts, concurrency, most, retries, random):
    watch = WatchSettings(inputs="a", out="b", concurrency=concurrency, parts_per_run=most, retries=retries)
    keys = list(map(str, range(parts)))
    cut = batches(keys, watch)
    assert [key for batch in cut for key in batch] == keys
    assert all(len(batch) <= most for batch in cut)
    tries = {batch[0]: [] for batch in cut}
    for now in range(0, 100_000, 50):
        step = decide(list(tries), tries, watch, now)
        for task in step.start:
            assert not tries[task] or (tries[task][-1].state == "failed" and now >= tries[task][-1].ended + 60)
            tries[task].append(Try(task, "running", now))
        running = [runs for runs in tries.values() if runs and runs[-1].state == "running"]
        assert len(running) <= concurrency
        assert all(len(runs) <= retries + 1 for runs in tries.values())
        if step.lost:
            assert not running
            assert [run.state for run in tries[step.lost.run]] == ["failed"] * (retries + 1)
            return
        if all(runs and runs[-1].state == "done" for runs in tries.values()):
            return
        for runs in running[: random.randint(1, 3)]:
            runs[-1] = runs[-1]._replace(state=random.choice(["done", "done", "failed"]), ended=now)
    pytest.fail("It never ended.")


def test_a_dump_in_another_format_neither_drops_the_others_nor_goes_unnoticed(world):
    (world.root / FIRST).mkdir(parents=True)
    (world.root / FIRST / "a.csv").write_text("text\nA document.\n")
    accept(world)
    world.drop(SECOND, "b.jsonl", 1, 1)
    with pytest.raises(UserError, match=r"a\.csv: edition 1 read it"):
        look(world.watch())
    assert "a.csv: is in another format" in look(world.watch(out=world.out.with_name("other"))).faults[FIRST]
    assert due(world, inputs=[world.root, world.root / "*/*.csv"], quiet_minutes=0) == ["a.csv", "b.jsonl"]
