import pytest

from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.faults.drill import Drill


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Eight parts, and just enough text for worker processes to start."""
    folder = tmp_path_factory.mktemp("corpus")
    for number in range(8):
        short = corpora.texts(12_000, number)
        texts = ["\n".join(short[at : at + 4]) for at in range(0, len(short), 4)]
        corpora.write_parquet(folder / str(number) / "text.parquet", texts, row_group_size=500)
    return folder


@pytest.fixture(scope="session")
def clean(corpus, tmp_path_factory):
    """The output of a run that nothing disturbed. Its working state is beside it."""
    folder = tmp_path_factory.mktemp("clean")
    status, printed = Drill(corpus, folder / "home", folder / "out").run()
    assert status == 0, printed
    return folder / "out"


@pytest.fixture
def drill(corpus, tmp_path):
    return Drill(corpus, tmp_path / "home", tmp_path / "out")


@pytest.fixture
def drill_on_s3(corpus, bucket, tmp_path):
    for path in corpus.rglob("*.parquet"):
        write_bytes(bucket / f"corpus/{path.relative_to(corpus)}", path.read_bytes())
    return Drill(bucket / "corpus", tmp_path / "home", bucket / "out", bucket / "store")
