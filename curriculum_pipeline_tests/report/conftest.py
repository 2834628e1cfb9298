import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curriculum_pipeline_tests import corpora


@pytest.fixture(scope="session")
def crawl(tmp_path_factory):
    """Four files, each its own dump. Of every ten documents five are from one site, and one has no URL."""
    folder, texts = tmp_path_factory.mktemp("crawl"), corpora.texts(3000, seed=11)
    hosts = ["https://www.Big.example/a", "http://me:pw@big.example:80/"] * 2 + ["https://big.example?q=a/b", None]
    for file, rows in enumerate([range(1200), range(1200, 2100), range(2100, 2700), range(2700, 3000)]):
        columns = {
            "id": [f"doc-{row}" for row in rows],
            "text": [texts[row] for row in rows],
            "url": [hosts[row % 10] if row % 10 < 6 else f"https://s{row % 50}.example/{row}" for row in rows],
            "dump": [f"CC-MAIN-2024-1{file}"] * len(rows),
            "grade": [None if row % 4 == 0 else 1.7e9 + row for row in rows],
            "blank": pa.nulls(len(rows), pa.float64()),
        }
        pq.write_table(pa.table(columns), folder / f"{file}.parquet")
    return folder
