"""A build's stages without Dagster, whose runs would be most of the time of a test about bytes."""

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.stages import scores
from curriculum_pipeline.stages.build import Build


def build_directly(inputs, out, **settings):
    with Build.open(BuildSettings(inputs=inputs, out=out, **settings)) as build:
        build.prepare()
        build.each_part(scores.make, scores.stored, build.corpus.select().parts, "reading")
        list(build.write_shards(range(build.schedule().layout.steps)))
        build.publish(build.manifest())
    return out
