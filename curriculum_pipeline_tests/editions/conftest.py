import pytest

from curriculum_pipeline_tests.editions.world import World


@pytest.fixture
def world(tmp_path, home):
    return World(tmp_path / "crawl", tmp_path / "dir", home)
