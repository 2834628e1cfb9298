"""One run cannot mix two kinds of partition, so a build is these jobs in turn."""

import dagster as dg

from curriculum_pipeline.defs import assets

JOBS = {
    "survey": [assets.corpus, assets.parts, assets.classifier],
    "read": [assets.read_parts],
    "order": [assets.schedule, assets.steps],
    "write": [assets.shards],
    "publish": [assets.manifest],
}


def definitions(resource: dg.ResourceDefinition) -> dg.Definitions:
    return dg.Definitions(
        assets=[asset for selection in JOBS.values() for asset in selection],
        jobs=[dg.define_asset_job(name, selection) for name, selection in JOBS.items()],
        resources={"build": resource},
        executor=dg.in_process_executor,
    )
