import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from curriculum_pipeline.cli.main import main
from curriculum_pipeline.storage import place
from curriculum_pipeline_tests import services

ROOT = Path(__file__).parents[1]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real corpora and reference labels, which is not part of the project."""
    data = ROOT.parent / "shared" / "data"
    if not data.parent.exists():
        pytest.skip("needs the real corpora in ../shared/data")
    if not (data / "fineweb" / "native-1k.parquet").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is there, but holds no corpora")
    return data


@pytest.fixture(scope="session", autouse=True)
def _own_working_state(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CURRICULUM_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("DAGSTER_HOME", raising=False)
        patch.delenv("CURRICULUM_STORE", raising=False)
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Working state in which nothing is stored yet."""
    monkeypatch.setenv("CURRICULUM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def curriculum(capsys):
    """Run the command in this process. Gives its status, and what it printed to each stream."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not services.program("minio"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs MinIO, from scripts/setup_services.sh")
    with services.Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(minio, monkeypatch):
    """An empty bucket on a real server, with the environment set to reach it."""
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    return place(minio.new_bucket())
