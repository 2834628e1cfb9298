"""The `distill` resource, and the jobs that a distillation runs in turn."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from curriculum_pipeline.config import validated
from curriculum_pipeline.defs import assets, distill_assets
from curriculum_pipeline.defs.resources import launchpad
from curriculum_pipeline.distillation.chain import Distillation
from curriculum_pipeline.distillation.settings import DistillSettings
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.workers import Workers

ASSETS = [
    distill_assets.sample,
    distill_assets.teacher_labels,
    distill_assets.labeler_prompt,
    distill_assets.labeler_labels,
    distill_assets.distilled_classifier,
]
JOBS: dict[str, Any] = {
    "distill_1_teach": ASSETS[:3],
    "distill_2_label": ASSETS[3:4],
    "distill_3_train": [ASSETS[4], assets.classifier],
}
# `inputs` and `out` have no default, so that no run calls a model unless someone filled them in.
SCHEMA = launchpad(DistillSettings, {})


@dg.resource(config_schema=SCHEMA, description="One distillation. Without `inputs` and `out`, no model is called.")
def distill_resource(context: dg.InitResourceContext) -> Iterator[Distillation | None]:
    config, run = context.resource_config, context.run
    if not (config.get("inputs") or config.get("out")):
        if run and run.job_name in JOBS:
            raise UserError(distill_assets.NOT_ASKED)
        yield None
        return
    settings = validated(DistillSettings, config, "The run's configuration")
    with Workers(settings.workers) as workers:
        yield Distillation(settings, workers, context.log.info if context.log else print)


def definitions(resource: dg.ResourceDefinition) -> dg.Definitions:
    """To be merged with the build's, which hold the assets at both ends."""
    jobs = [dg.define_asset_job(name, selection) for name, selection in JOBS.items()]
    return dg.Definitions(assets=ASSETS, jobs=jobs, resources={"distill": resource})
