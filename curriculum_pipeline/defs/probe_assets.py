"""The `probe` asset, with its resource and its job.

It trains models, so it does so only in a run whose `experiment` resource names a corpus and a folder. In any other,
such as "Materialize all", it says that nothing was asked for. This module imports without torch.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import dagster as dg

from curriculum_pipeline.config import BuildSettings, validated
from curriculum_pipeline.defs import assets, jobs, launch
from curriculum_pipeline.defs.resources import build_resource, launchpad
from curriculum_pipeline.defs.runs import Runs, open_instance
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.probe.experiment import Experiment
from curriculum_pipeline.probe.settings import ProbeSettings
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.storage import digest_of

if TYPE_CHECKING:
    from curriculum_pipeline.probe.results import Probed

JOB, CHECK = "run_probe", "control_within_noise"
NOT_ASKED = "No probe was asked for. Give the `experiment` resource its `inputs` and `out`."
SCHEMA = launchpad(ProbeSettings, {})


@dg.asset(
    group_name="measurement",
    deps=[assets.parts],
    check_specs=[dg.AssetCheckSpec(CHECK, asset="probe", description="Two random orders come out within noise.")],
    code_version="1",
)
def probe(experiment: dg.ResourceParam[Experiment | None]) -> Iterator[dg.AssetCheckResult | assets.Result]:
    """One small GPT, trained on several builds of a corpus with several seeds. Each build shows as its own runs."""
    if not experiment:
        yield dg.MaterializeResult(data_version=dg.DataVersion("skipped"), metadata={"skipped": NOT_ASKED})
        yield dg.AssetCheckResult(passed=True, description=NOT_ASKED)
        return
    from curriculum_pipeline.probe.results import REPORT, RESULT
    from curriculum_pipeline.probe.summary import summarize

    probed, out = experiment.run(), experiment.settings.out.resolve()
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(digest_of(out / RESULT)),
        metadata={
            "result": dg.MetadataValue.md(f"```\n{summarize(probed)}\n```"),
            "report": dg.MetadataValue.path(out / REPORT),
        },
    )
    yield dg.AssetCheckResult(passed=probed.control_passed, severity=dg.AssetCheckSeverity.WARN)


@dg.resource(config_schema=SCHEMA, description="One probe. Without `inputs` and `out`, nothing is trained.")
def probe_resource(context: dg.InitResourceContext) -> Experiment | None:
    config, run = context.resource_config, context.run
    if not (config.get("inputs") or config.get("out")):
        if run and run.job_name == JOB:
            raise UserError(NOT_ASKED)
        return None
    settings = validated(ProbeSettings, config, "The run's configuration")

    def builder(**values: object) -> None:
        with Build.open(validated(BuildSettings, values, "build")) as build:
            build.prepare()
            launch.materialize(build, cast(dg.DagsterInstance, context.instance))

    return Experiment(settings, builder, context.log.info if context.log else print)


def definitions(resource: dg.ResourceDefinition = probe_resource) -> dg.Definitions:
    """To be merged with the build's, which hold the assets that it depends on."""
    return dg.Definitions(assets=[probe], jobs=[dg.define_asset_job(JOB, [probe])], resources={"experiment": resource})


def materialize(experiment: Experiment) -> "Probed":
    """A whole probe, as a Dagster run in this process."""
    from curriculum_pipeline.probe.results import RESULT, Probed

    resource = dg.ResourceDefinition(lambda _: experiment, config_schema=SCHEMA)
    merged = dg.Definitions.merge(jobs.definitions(build_resource), definitions(resource))
    with open_instance() as instance:
        Runs(merged, instance, "experiment", experiment.settings).execute(JOB)
    return Probed.load(experiment.settings.out / RESULT)
