import shutil

import pytest

from curriculum_pipeline import api


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loader") / "out"
    api.build("sample:", folder, batch_tokens=960, steps=10, holdout=0.1, workers=1)
    return folder


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built, tmp_path / "copy")
