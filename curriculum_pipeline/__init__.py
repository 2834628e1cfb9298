"""Turn a web corpus into token shards ordered from easy to hard."""

from curriculum_pipeline.api import (
    build,
    distill,
    explain,
    export_labels,
    export_scores,
    filter,
    gc,
    import_labels,
    next_edition,
    plan,
    run_probe,
    score,
    train,
    verify,
)
from curriculum_pipeline.errors import UserError

__all__ = [
    "UserError",
    "build",
    "distill",
    "explain",
    "export_labels",
    "export_scores",
    "filter",
    "gc",
    "import_labels",
    "next_edition",
    "plan",
    "run_probe",
    "score",
    "train",
    "verify",
]
