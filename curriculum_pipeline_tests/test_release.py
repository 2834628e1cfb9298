"""The package as a user installs it, run from an empty folder outside the checkout."""

import json
import os
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from curriculum_pipeline_tests.services import PrivateDisk, free_port, wait_until

ROOT = Path(__file__).parents[1]
WAYS = [("uv", "wheel"), ("pip", "wheel"), ("uv", "git"), ("pip", "git")]


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def assets_at(port):
    query = json.dumps({"query": "{assetNodes {assetKey {path}}}"}).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", query, {"Content-Type": "application/json"})
    with suppress(OSError), urllib.request.urlopen(request, timeout=30) as reply:
        return {node["assetKey"]["path"][0] for node in json.load(reply)["data"]["assetNodes"]}


@pytest.mark.parametrize(
    ("installer", "source"), [pytest.param(*way, marks=() if way == WAYS[0] else pytest.mark.slow) for way in WAYS]
)
def test_it_installs_builds_without_a_network_and_opens_the_ui(tmp_path, installer, source):
    if not (uv := os.environ.get("UV") or shutil.which("uv")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs uv")
    programs, empty = tmp_path / "environment" / "bin", tmp_path / "empty"
    empty.mkdir()
    unwanted = ("CURRICULUM_", "PYTHONPATH", "VIRTUAL_ENV")
    user = {"cwd": empty, "env": {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}}
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(uv, "build", "--wheel", "--out-dir", tmp_path / "dist", cwd=ROOT)
        [package] = (tmp_path / "dist").glob("*.whl")
    call(sys.executable, "-m", "venv", programs.parent, *["--without-pip"] * (installer == "uv"))
    pip = (
        [uv, "pip", "install", "--python", programs / "python"] if installer == "uv" else [programs / "pip", "install"]
    )
    call(*pip, package, **user)

    offline = ["unshare", "-rn"] * PrivateDisk.is_possible()
    assert "Train on:" in call(*offline, programs / "curriculum", "build", "sample:", "--out", "out", **user)
    assert "Verified" in call(*offline, programs / "curriculum", "verify", "out", **user)
    assert sorted(path.name for path in empty.iterdir()) == [".curriculum", "out"]
    assert (empty / "out/report.html").exists()
    assert list(programs.parent.glob("lib/*/site-packages/curriculum_pipeline/py.typed"))

    command = [programs / "curriculum", "ui", "--port", str(port := free_port())]
    ui = subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **user)
    try:
        assert {"documents", "shards", "manifest"} <= wait_until(lambda: assets_at(port), 240)
    finally:
        os.killpg(ui.pid, signal.SIGTERM)
        ui.wait(120)
    shutil.rmtree(programs.parent)
