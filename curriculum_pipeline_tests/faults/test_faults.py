"""After any fault, the same command ends with the bytes of a clean run. `pytest -m faults` runs the slow ones too."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace

import pytest

from curriculum_pipeline.classifier.model import BUNDLED
from curriculum_pipeline_tests.faults.drill import Drill, count, ended
from curriculum_pipeline_tests.faults.nodes import ENVIRONMENT, RayNodes
from curriculum_pipeline_tests.services import PrivateDisk, free_port, wait_until

pytestmark = pytest.mark.faults
slow = pytest.mark.slow
tables, grouped, staged = count(".arrow", "documents"), count(".slots"), count(".bin", "receipts")


@pytest.fixture(scope="module")
def older(corpus, clean, tmp_path_factory):
    """Another build of the same corpus."""
    out = tmp_path_factory.mktemp("older")
    assert Drill(corpus, clean.parent / "home", out).run("--seed", 1)[0] == 0
    return out


@pytest.fixture
def private_disk():
    if not PrivateDisk.is_possible():
        pytest.skip("needs Linux's user namespaces")
    with ExitStack() as stack:
        yield lambda folder, megabytes: stack.enter_context(PrivateDisk(folder, megabytes))


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=() if seed == 4 else slow) for seed in range(30)])
def test_sigkill_at_a_seeded_moment(drill, clean, request, seed):
    """The moment goes by progress, so that each stage gets its share on any machine. Odd seeds replace a build."""
    rng, builds = random.Random(seed), [clean]
    if seed % 2:
        builds.append(request.getfixturevalue("older"))
        shutil.copytree(builds[1], drill.out)
        drill = replace(drill, flags=("--overwrite",))
    process, stage = drill.start(), ["starting", tables, staged, grouped, "publishing"][seed // 2 % 5]
    if stage == "starting":  # While Dagster's databases are being made, or the first runs recorded.
        wait_until((drill.home / "dagster").exists)
        time.sleep(rng.uniform(0, 1.5))
    elif stage != "publishing":
        goal = rng.randint(1, 8)
        drill.until(process, lambda paths: stage(paths) >= goal)
        time.sleep(rng.uniform(0, 0.02))
    else:  # It begins with the ledger and takes milliseconds.
        ledger = drill.out / ".curriculum-files.json"
        before = ledger.exists() and ledger.stat().st_ino
        while before == (ledger.exists() and ledger.stat().st_ino) and process.poll() is None:
            time.sleep(0.0005)
        time.sleep(rng.uniform(0, 0.008))
    process.kill()
    assert ended(process)[0] == -signal.SIGKILL
    drill.is_never_torn(*builds)
    drill.finishes_like(clean)


@slow
@pytest.mark.parametrize("progress", [tables, staged], ids=["reading", "writing"])
def test_ctrl_c(drill, clean, progress):
    drill.until(process := drill.start(), progress)
    os.killpg(process.pid, signal.SIGINT)
    status, printed = ended(process)
    assert (status, "The same command goes on" in printed) == (130, True)
    drill.is_never_torn(clean)
    drill.finishes_like(clean)


def test_a_killed_worker_is_replaced(drill, clean):
    drill.until(process := drill.start(), tables)
    next(child for child in process.children() if "spawn_main" in " ".join(child.cmdline())).kill()
    status, printed = ended(process)
    assert status == 0, printed
    drill.holds(clean)


@slow
def test_two_builds_on_one_output(drill, clean):
    results = sorted(map(ended, [drill.start(), drill.start()]))
    assert [status for status, _ in results] == [0, 1]
    assert "another build is writing there" in results[1][1]
    drill.holds(clean)


@slow
def test_too_little_disk_is_reported_before_the_work(drill, tmp_path, private_disk):
    disk = private_disk(tmp_path, 30)
    status, printed = replace(drill, prefix=disk.prefix).run()
    assert (status, "MB free, and the build needs about" in printed) == (1, True)
    assert not list(disk.path.rglob("*.tokens"))


@slow
@pytest.mark.parametrize("progress", [tables, staged], ids=["reading", "writing"])
def test_the_disk_fills_up(drill, clean, tmp_path, private_disk, progress):
    disk = private_disk(tmp_path, 150)
    inside, outside = replace(drill, prefix=disk.prefix), Drill(drill.corpus, disk.path / "home", disk.path / "out")
    outside.until(process := inside.start(), progress)
    os.killpg(process.pid, signal.SIGSTOP)
    subprocess.run(["dd", "if=/dev/zero", f"of={disk.path}/filler", "bs=4096"], capture_output=True)
    os.killpg(process.pid, signal.SIGCONT)
    status, printed = ended(process)
    assert (status, "disk is full" in printed) == (1, True), printed
    outside.is_never_torn(clean)
    (disk.path / "filler").unlink()
    outside.start = inside.start
    outside.finishes_like(clean)


@slow
def test_minio_restarts(drill_on_s3, clean, minio):
    process = drill_on_s3.start()
    for progress in (tables, staged):
        drill_on_s3.until(process, progress)
        assert process.poll() is None
        minio.kill()
        time.sleep(2)
        minio.start()
    status, printed = ended(process)
    assert status == 0, printed
    drill_on_s3.holds(clean)


@slow
def test_sigkill_on_s3(drill_on_s3, clean):
    drill_on_s3.until(process := drill_on_s3.start(), staged)
    process.kill()
    ended(process)
    drill_on_s3.is_never_torn(clean)
    drill_on_s3.finishes_like(clean)


def test_a_ray_cluster_that_loses_a_node(drill_on_s3, clean, corpus, tmp_path_factory, private_disk, monkeypatch):
    """A head and two nodes. Each sees a disk of its own where the tests keep their files, so they share only MinIO."""
    pytest.importorskip("ray")
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    with RayNodes(free_port()) as cluster:
        cluster.start_head()
        hidden = tmp_path_factory.getbasetemp()
        disks = [private_disk(hidden, 500) for _ in range(2)]
        nodes = [cluster.start_node(disk.prefix, hidden / "home") for disk in disks]
        model = shutil.copy(BUNDLED, drill_on_s3.home.parent)
        drill = replace(drill_on_s3, flags=("--ray", cluster.address, "--model", model))
        process = drill.start()
        wait_until(lambda: all(any((disk.path / "home/cache").glob("[!.]*")) for disk in disks), 300)
        assert tables(list(map(str, drill.files()))) < 8
        cluster.kill(nodes[0])
        status, printed = ended(process)
        assert status == 0, printed
        drill.holds(clean)
        status, printed = replace(drill, out=drill.home.parent / "out").run()
        assert (status, "a node of the cluster cannot see it" in printed) == (1, True), printed
