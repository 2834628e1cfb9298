"""What the UI loads."""

import dagster as dg
from dagster_aws.s3 import S3Resource

from curriculum_pipeline.defs import automation, distill_jobs, jobs, probe_assets
from curriculum_pipeline.defs.orphans import killed_commands
from curriculum_pipeline.defs.resources import build_resource
from curriculum_pipeline.defs.s3 import S3, reaching_s3
from curriculum_pipeline.defs.whole_build import whole_build
from curriculum_pipeline.editions.settings import watch_file


def with_s3(s3: S3Resource) -> dg.Definitions:
    """For a project of your own."""
    return dg.Definitions.merge(
        dg.Definitions(jobs=[whole_build], sensors=[killed_commands], resources={"s3": s3}),
        jobs.definitions(reaching_s3(build_resource)),
        distill_jobs.definitions(reaching_s3(distill_jobs.distill_resource)),
        probe_assets.definitions(reaching_s3(probe_assets.probe_resource)),
        automation.definitions(watch_file()),
    )


defs = with_s3(S3())
