"""The one Dagster instance that the command line writes to and the UI shows."""

import os
from pathlib import Path

from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage import home
from curriculum_pipeline.storage.files import write_bytes

WORKSPACE = Path(__file__).with_name("workspace.yaml")


def dagster_home() -> Path:
    if own := os.environ.get("DAGSTER_HOME"):
        return Path(own).expanduser()
    settings = home() / "dagster" / "dagster.yaml"
    if not settings.exists():
        with blame(home(), "cannot keep working state there. Set CURRICULUM_HOME", OSError):
            write_bytes(settings, Path(__file__).with_name("dagster.yaml").read_bytes())
    return settings.parent
