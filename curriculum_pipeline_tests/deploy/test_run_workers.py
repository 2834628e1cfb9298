"""The deployment's `dagster.yaml` on real PostgreSQL and MinIO. Like a pod, each run has a new disk of its own."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import pytest

from curriculum_pipeline import api
from curriculum_pipeline.storage.files import children, files_below, write_bytes
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.deploy.postgres import Postgres
from curriculum_pipeline_tests.deploy.rendering import DEPLOY
from curriculum_pipeline_tests.services import PrivateDisk

DUMPS, STEPS = 4, 6
FIRST, LAST = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


@pytest.fixture
def instance(bucket, tmp_path, monkeypatch):
    with Postgres() as postgres:
        for name, value in (postgres.environment | {"CURRICULUM_BUCKET": bucket.name}).items():
            monkeypatch.setenv(name, value)
        shutil.copy(DEPLOY / "dagster.yaml", tmp_path)
        with dg.DagsterInstance.from_config(str(tmp_path)) as opened:
            yield opened


def run_in_a_pod(folder, settings, store, job, keys=()):
    """Every pod has its disk at the same path."""
    with PrivateDisk(folder, 200) as disk:
        shutil.copy(DEPLOY / "dagster.yaml", disk.path)
        (disk.path / "run.yaml").write_text(json.dumps({"resources": {"build": {"config": settings}}}))
        tags = json.dumps({FIRST: keys[0], LAST: keys[-1]} if keys else {})
        command = [sys.executable, "-m", "dagster", "job", "execute", "-m", "curriculum_pipeline.defs.definitions"]
        command += ["--job", job, "--config", "run.yaml", "--tags", tags]
        own = dict.fromkeys(["HOME", "TMPDIR", "DAGSTER_HOME"], str(folder)) | {"CURRICULUM_HOME": f"{folder}/home"}
        own |= {"CURRICULUM_STORE": str(store), "CURRICULUM_PARTS_PER_RUN": "2", "CURRICULUM_STEPS_PER_RUN": "3"}
        inside = [*disk.prefix, "env", "--chdir", folder, *command]
        done = subprocess.run(inside, env=os.environ | own, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr[-4000:]


def partitions_by_run(instance, asset):
    runs = {}
    for record in instance.fetch_materializations(dg.AssetKey(asset), limit=100).records:
        runs.setdefault(record.run_id, []).append(record.partition_key)
    return sorted(map(sorted, runs.values()))


def halves(keys):
    return [keys[: len(keys) // 2], keys[len(keys) // 2 :]]


@pytest.mark.skipif(not PrivateDisk.is_possible(), reason="needs user namespaces")
def test_workers_that_share_only_postgres_and_s3_write_the_shards_of_a_local_build(instance, bucket, tmp_path):
    for dump in range(DUMPS):
        name = f"corpus/CC-MAIN-2024-{10 + dump}/0.parquet"
        write_bytes(bucket / name, corpora.write_parquet(tmp_path / name, corpora.texts(300, dump)).read_bytes())
    settings = {"inputs": [str(bucket / "corpus")], "out": str(bucket / "out"), "steps": STEPS}
    (disk := tmp_path / "pod").mkdir()

    def run(job, keys=()):
        run_in_a_pod(disk, settings, bucket / "store", job, keys)

    with ThreadPoolExecutor(2) as pods:
        run("survey")
        list(pods.map(run, ["read"] * 2, parts := halves(instance.get_dynamic_partitions("parts"))))
        run("order")
        list(pods.map(run, ["write"] * 2, steps := halves(instance.get_dynamic_partitions("steps"))))
        run("publish")

    # So each pod did its own range, and no later one had to make up for it.
    assert [len(half) for half in parts + steps] == [DUMPS // 2] * 2 + [STEPS // 2] * 2
    assert partitions_by_run(instance, "scores") == sorted(map(sorted, parts))
    assert partitions_by_run(instance, "shards") == sorted(map(sorted, steps))
    assert [run.is_success for run in instance.get_runs()] == [True] * 7
    logged = {path.parts[4] for path, _ in files_below(bucket / "dagster")}
    assert logged == {run.run_id for run in instance.get_runs()}
    assert not children(disk)

    api.build(tmp_path / "corpus", out=tmp_path / "local", steps=STEPS)
    shards = {path.name: path.read_bytes() for path in children(bucket / "out") if path.suffix == ".bin"}
    assert len(shards) == STEPS + 1 and shards == corpora.contents(tmp_path / "local", "*.bin")
