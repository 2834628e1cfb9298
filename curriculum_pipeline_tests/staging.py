"""A build's stages without Dagster."""

from contextlib import contextmanager

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus.files import discover
from curriculum_pipeline.stages import scores
from curriculum_pipeline.stages.build import Build


def stage(build):
    """Gives the shards."""
    build.each_part(scores.make, scores.stored, build.corpus.select().parts, "scoring")
    return list(build.write_shards(range(build.schedule().layout.steps)))


def without_dagster(build):
    """A whole build's stages in a fraction of the time."""
    stage(build)
    build.publish(build.manifest())


@contextmanager
def staged(inputs, out, **settings):
    """Gives the build and its shards. No two files share a part."""
    chosen = BuildSettings(inputs=inputs, out=out, **{"workers": 1} | settings)
    with Build.open(chosen, arrivals=[[source] for source in discover(chosen.inputs, lambda _: False)[0]]) as build:
        yield build, stage(build)
