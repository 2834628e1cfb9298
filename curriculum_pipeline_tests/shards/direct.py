"""A build's stages without Dagster, whose runs would be most of the time of a test about bytes."""

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline_tests.staging import without_dagster


def build_directly(inputs, out, **settings):
    with Build.open(BuildSettings(inputs=inputs, out=out, **settings)) as build:
        build.prepare()
        without_dagster(build)
    return out
