"""The ticks, with this file in the daemon's place."""

import time

import dagster as dg
import pytest

from curriculum_pipeline import UserError
from curriculum_pipeline.defs import automation, jobs
from curriculum_pipeline.defs.resources import build_resource
from curriculum_pipeline.defs.runs import open_instance
from curriculum_pipeline.editions.backfill import Backfill
from curriculum_pipeline.stages import scores
from curriculum_pipeline_tests.editions.world import FIRST, SECOND

SETTINGS = {"retries": 1, "retry_seconds": 0, "poll_seconds": 1}


class Daemon:
    def __init__(self, world, instance, **settings):
        self.instance, self.ran, self.errors = instance, [], []
        watched = automation.definitions(world.watch_file(**SETTINGS | settings))
        self.definitions = dg.Definitions.merge(jobs.definitions(build_resource), watched)

    def tick(self, name):
        try:
            if name.endswith("schedule"):
                context = dg.build_schedule_context(self.instance, repository_def=self.definitions.get_repository_def())
                return self.definitions.resolve_schedule_def(name).evaluate_tick(context).run_requests
            context = dg.build_sensor_context(self.instance, definitions=self.definitions)
            return self.definitions.resolve_sensor_def(name).evaluate_tick(context).run_requests
        except (UserError, dg.DagsterError) as error:
            cause = error if isinstance(error, UserError) else error.__cause__
            assert isinstance(cause, UserError), error
            self.errors.append(str(cause))
            return []

    def run(self, requests):
        for request in requests:
            job = self.definitions.resolve_job_def(request.job_name)
            result = job.execute_in_process(request.run_config, self.instance, raise_on_error=False, tags=request.tags)
            self.ran.append((job.name, result.success))
        return requests

    def follow(self):
        """Until several ticks in a row ask for nothing."""
        while any(self.run(self.tick("finish_editions")) for _ in range(3)):
            assert len(self.ran) < 30


@pytest.fixture
def instance(home):
    with open_instance() as opened:
        yield opened


def test_one_tick_of_the_schedule_is_enough_and_the_sensor_repeats_nothing(world, instance):
    for seed, name in enumerate("abc"):
        world.drop(FIRST, f"{name}.jsonl", seed, 30)
    daemon = Daemon(world, instance, quiet_minutes=0.02, concurrency=2, parts_per_run=1)
    assert not daemon.tick("new_dumps_schedule")
    time.sleep(1.3)
    (take_in,) = daemon.tick("finish_editions")
    assert not daemon.tick("new_dumps_sensor")
    daemon.run([take_in])
    assert not daemon.tick("new_dumps_sensor")
    assert len(daemon.run(daemon.tick("finish_editions"))) == 2
    daemon.follow()
    assert [name for name, _ in daemon.ran] == ["take_in_dumps", *["read_new_parts"] * 3, "publish_edition"]
    assert (world.latest(), world.parts_read(), daemon.errors) == (1, ["a", "b", "c"], [])
    assert not daemon.tick("new_dumps_schedule")


def test_a_file_that_always_fails_is_retried_reported_and_left_out(world, instance):
    world.drop(FIRST, "a.jsonl", 1)
    world.drop(SECOND, "bad.jsonl", 2)
    (world.root / SECOND / "bad.jsonl").write_text("{")
    daemon = Daemon(world, instance)
    daemon.run(daemon.tick("new_dumps_schedule"))
    daemon.follow()
    assert daemon.ran.count(("read_new_parts", False)) == 2
    assert (world.inputs(1), world.parts_read()) == (["a.jsonl"], ["a"])
    assert not daemon.tick("new_dumps_sensor")
    assert all("bad.jsonl, line 1" in error for error in daemon.errors)
    assert len(daemon.errors) >= 2
    world.drop(SECOND, "bad.jsonl", 2)
    assert daemon.tick("new_dumps_sensor")


def test_another_fault_stops_the_edition_until_it_is_launched_by_hand(world, instance, monkeypatch):
    world.drop(FIRST, "a.jsonl", 1)
    daemon = Daemon(world, instance)
    with monkeypatch.context() as patch:
        patch.setattr(scores, "predict", lambda *_: 1 / 0)
        daemon.run(daemon.tick("new_dumps_sensor"))
        daemon.follow()
    assert daemon.ran == [("take_in_dumps", True), ("read_new_parts", False), ("read_new_parts", False)]
    assert not daemon.tick("new_dumps_schedule")
    assert ["division by zero" in error for error in daemon.errors] == [True, True]
    assert daemon.definitions.resolve_job_def("take_in_dumps").execute_in_process(instance=instance).success
    assert daemon.tick("finish_editions")


def test_a_failing_intake_is_given_up(world, instance):
    world.drop(FIRST, "a.parquet", 1)
    daemon = Daemon(world, instance, text_field="body")
    daemon.run(daemon.tick("new_dumps_schedule"))
    daemon.follow()
    assert daemon.ran == [("take_in_dumps", False)] * 2
    assert "has no single column `body`" in daemon.errors[0]
    assert not daemon.tick("new_dumps_schedule")
    assert Daemon(world, instance).tick("new_dumps_schedule")


def test_a_run_whose_machine_is_gone_is_tried_again(world, instance):
    world.drop(FIRST, "a.jsonl", 1)
    daemon = Daemon(world, instance, timeout_hours=1e-9)
    daemon.run(daemon.tick("new_dumps_sensor"))
    (first,) = daemon.tick("finish_editions")
    job = daemon.definitions.resolve_job_def("publish_edition")
    config = {"ops": {"publish_and_point": first.run_config["resources"]["build"]}}
    lost = instance.create_run_for_job(job, run_config=config, status=dg.DagsterRunStatus.STARTED, tags=first.tags)
    assert not daemon.tick("finish_editions")
    assert instance.get_run_by_id(lost.run_id).is_failure
    (again,) = daemon.tick("finish_editions")
    assert (again.tags["curriculum/task"], again.run_key != first.run_key) == (first.tags["curriculum/task"], True)
    assert Backfill.find(world.out / "notes" / "backfill.json").edition == 1
