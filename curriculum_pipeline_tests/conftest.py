import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
