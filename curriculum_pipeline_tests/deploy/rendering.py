"""The deployment's files, as their own tools render them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from curriculum_pipeline_tests.services import program

DEPLOY = Path(__file__).parents[2] / "deploy"
PASSWORDS = {"POSTGRES_PASSWORD": "given-for-postgres", "MINIO_PASSWORD": "given-for-minio"}
SECRET = re.compile(r"(PASSWORD|_KEY)$")


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def tool(name):
    return program(name) or lacking(f"{name}, from scripts/setup_services.sh")


def printed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose_command(*flags):
    """It leaves out any `.env` of the user's."""
    return tool("docker-compose"), "--env-file", os.devnull, "-f", DEPLOY / "compose.yaml", *flags, "config"


def compose(*flags):
    return json.loads(printed(*compose_command(*flags), "--format", "json", env=PASSWORDS))["services"]


def documents(text):
    return list(filter(None, yaml.safe_load_all(text)))


def in_dockerfile(pattern):
    """Its last match."""
    return re.findall(pattern, (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[-1]
