"""One launch for a whole build. Its parts and steps are not known until it runs, so it starts the other jobs itself."""

import dagster as dg

from curriculum_pipeline.defs.launch import materialize
from curriculum_pipeline.stages.build import Build


@dg.op
def run_the_jobs(context: dg.OpExecutionContext, build: dg.ResourceParam[Build]) -> None:
    build.prepare()
    manifest, up_to_date = materialize(build, context.instance)
    context.add_output_metadata({"tokens": manifest.tokens, "batches": manifest.batches, "up to date": up_to_date})


@dg.job(name="build")
def whole_build() -> None:
    """Everything from the corpus to the manifest, as `curriculum build` does it."""
    run_the_jobs()
