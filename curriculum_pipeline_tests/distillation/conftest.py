import pytest

from curriculum_pipeline_tests.distillation.world import write_corpus
from curriculum_pipeline_tests.labeling.servers import llama, loopback_only, serve  # noqa: F401


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("CURRICULUM_HOME", "CURRICULUM_ANSWERS", "DAGSTER_HOME"):
        monkeypatch.delenv(name, raising=False)
    write_corpus(tmp_path / "corpus" / "a.jsonl", range(150))


@pytest.fixture
def cli(curriculum):
    """Run a command line, require its exit status, and give all that it printed."""

    def run(line, status=0):
        code, *streams = curriculum(*line.split())
        printed = "".join(streams)
        assert code == status, printed
        return printed

    return run
