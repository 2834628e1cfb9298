"""Runs that start from their configuration alone, as the UI's do."""

import json
import subprocess
import sys

import dagster as dg
import pytest
from dagster_aws.s3 import S3Resource

from curriculum_pipeline import UserError, build, verify
from curriculum_pipeline.defs import orphans, recovery
from curriculum_pipeline.defs.definitions import defs, with_s3
from curriculum_pipeline.defs.runs import open_instance
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.storage.places import ServiceError
from curriculum_pipeline_tests import corpora

KILLED = """
import os, signal
from curriculum_pipeline import build
from curriculum_pipeline.defs import assets
assets.corpus_version = lambda _: os.kill(os.getpid(), signal.SIGKILL)
build("sample:", "out")
"""


@pytest.fixture
def instance(home):
    with open_instance() as opened:
        yield opened


@pytest.fixture
def launch(instance, tmp_path):
    def run(job, partition=None, assets=None, definitions=defs, s3=None, **settings):
        config = {"build": {"config": {"out": str(tmp_path / "out"), "steps": 2, **settings}}}
        config |= {"s3": {"config": s3}} if s3 else {}
        found = definitions.resolve_job_def(job) if job else definitions.resolve_implicit_global_asset_job_def()
        selection = assets and list(map(dg.AssetKey, assets))
        return found.execute_in_process({"resources": config}, instance, partition, asset_selection=selection)

    return run


def test_a_run_mends_damaged_state_and_makes_what_its_build_lacks(launch, instance, tmp_path, home):
    build("sample:", tmp_path / "clean", steps=2)
    next((home / "scores").iterdir()).write_bytes(b"damaged")
    launch("order")
    next((tmp_path / "out").glob(".curriculum-staging/*/plan")).write_bytes(b"damaged")
    launch("publish")
    assert corpora.contents(tmp_path / "out", "*.bin") == corpora.contents(tmp_path / "clean", "*.bin")
    assert len(instance.get_materialized_partitions(dg.AssetKey("shards"))) == 4


def test_one_partition_leads_on_to_later_assets_and_a_published_step_can_be_asked_for(launch, instance, tmp_path):
    launch("survey")
    [part] = instance.get_dynamic_partitions("parts")
    result = launch(None, part, ["documents", "scores", "schedule", "steps", "manifest"])
    assert len(result.get_asset_materialization_events()) == 7 and verify(tmp_path / "out").passed

    step = instance.get_dynamic_partitions("steps")[0]
    result = launch("write", step)
    assert "sample documents" in result.get_asset_materialization_events()[0].materialization.metadata
    assert [(check.partition, check.passed) for check in result.get_asset_check_evaluations()] == [(step, True)]
    assert not (tmp_path / "out" / ".curriculum-staging").exists()
    with pytest.raises(UserError, match="belongs to another output"):
        launch("read", part, out=str(tmp_path / "other"))


def test_a_passing_fault_is_tried_again(launch, monkeypatch):
    faults, schedule = [ServiceError("no answer")], Build.schedule

    def failing_once(self):
        if faults:
            raise faults.pop()
        return schedule(self)

    monkeypatch.setattr(Build, "schedule", failing_once)
    monkeypatch.setattr(recovery, "RETRY_SECONDS", 0)
    assert launch("order").retry_attempts_for_node("schedule") == 1


def test_only_a_killed_commands_run_is_ended(instance, tmp_path):
    alive, elsewhere = (
        instance.create_run_for_job(defs.resolve_job_def("build"), tags=tags)
        for tags in (orphans.process_tag(), {orphans.TAG: "elsewhere-1-1"})
    )
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path, timeout=240).returncode == -9
    assert instance.get_runs()[0].status == dg.DagsterRunStatus.STARTED
    orphans.killed_commands(dg.build_sensor_context(instance))
    assert [run.is_finished for run in instance.get_runs()] == [True, False, False]
    assert [run.run_id for run in instance.get_runs()[1:]] == [elsewhere.run_id, alive.run_id]


def test_the_s3_resource_leads_to_the_server_and_its_keys_are_not_recorded(launch, instance, minio, monkeypatch, home):
    endpoint, key, secret, region, _ = minio.environment.values()
    for name, value in {"AWS_EC2_METADATA_DISABLED": "true", "OUR_KEY": key, "OUR_SECRET": secret}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "no address")  # Fails the run if the resource is ignored.
    keys = {"aws_access_key_id": "OUR_KEY", "aws_secret_access_key": "OUR_SECRET"}
    own = with_s3(S3Resource(endpoint_url=endpoint, **{field: dg.EnvVar(name) for field, name in keys.items()}))
    out = f"{minio.new_bucket()}/out"
    launch("order", definitions=own, out=out)
    typed = {"endpoint_url": endpoint, "region_name": region} | {field: {"env": name} for field, name in keys.items()}
    launch("build", s3=typed, out=out)
    assert not any(secret.encode() in content for content in corpora.contents(home).values())
    assert secret not in json.dumps([run.run_config for run in instance.get_runs()])
    with pytest.raises(dg.DagsterResourceFunctionError) as raised:
        launch("survey", s3={"verify": False})
    assert "AWS_CA_BUNDLE" in str(raised.value.user_exception)

    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    assert verify(out).passed
