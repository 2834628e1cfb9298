import re
import subprocess
from pathlib import Path

import pytest
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture
def start(tmp_path):
    """Run the script with a uvx that only prints its key and its arguments."""
    (tmp_path / "uvx").write_text('#!/bin/sh\necho "key=${VLLM_API_KEY:-}"; echo "$@"\n')
    (tmp_path / "uvx").chmod(0o755)
    path = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    return lambda **env: subprocess.run(DEPLOY / "serve-labeler.sh", env=path | env, capture_output=True, text=True)


def test_both_ways_serve_one_version_on_loopback_without_a_password(start):
    key, command = start().stdout.splitlines()
    service = yaml.safe_load((DEPLOY / "labeler.compose.yaml").read_text())["services"]["labeler"]
    assert key == "key=" and "--host 127.0.0.1" in command
    assert all(port.startswith("127.0.0.1:") for port in service["ports"])
    assert service["image"].endswith(":v" + re.search(r"vllm==(\S+)", command)[1])


def test_serving_other_machines_needs_a_key(start):
    refused = start(LABELER_HOST="0.0.0.0")
    assert refused.returncode == 2 and not refused.stdout and "CURRICULUM_LABELER_KEY" in refused.stderr
    key, command = start(LABELER_HOST="0.0.0.0", CURRICULUM_LABELER_KEY="sesame").stdout.splitlines()
    assert key == "key=sesame" and "sesame" not in command
