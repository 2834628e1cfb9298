"""What the UI loads."""

import dagster as dg

from curriculum_pipeline.defs import distill_jobs, jobs
from curriculum_pipeline.defs.orphans import killed_commands
from curriculum_pipeline.defs.resources import build_resource
from curriculum_pipeline.defs.whole_build import whole_build

defs = dg.Definitions.merge(
    dg.Definitions(jobs=[whole_build], sensors=[killed_commands]),
    jobs.definitions(build_resource),
    distill_jobs.definitions(distill_jobs.distill_resource),
)
