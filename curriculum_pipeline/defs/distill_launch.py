"""A whole distillation, as Dagster runs in this process."""

import dagster as dg

from curriculum_pipeline.defs import distill_jobs, jobs
from curriculum_pipeline.defs.resources import build_resource
from curriculum_pipeline.defs.runs import Runs, open_instance
from curriculum_pipeline.distillation.chain import Distillation, Distilled
from curriculum_pipeline.distillation.sample import PARTS
from curriculum_pipeline.distillation.settings import HOPS


def materialize(distillation: Distillation) -> Distilled:
    settings, (teach, label, train) = distillation.settings, distill_jobs.JOBS
    resource = dg.ResourceDefinition(lambda _: distillation, config_schema=distill_jobs.SCHEMA)
    definitions = dg.Definitions.merge(jobs.definitions(build_resource), distill_jobs.definitions(resource))
    with distillation.folder.locked(), open_instance() as instance:
        runs = Runs(definitions, instance, "distill", settings)
        runs.execute(teach, only=[hop for hop in HOPS[:3] if settings.reaches(hop)])
        if settings.asks_labeler and settings.reaches("labeler_labels"):
            runs.execute_range(label, PARTS[0], PARTS[-1])
        if not settings.until:
            runs.execute(train)
    return distillation.result()
