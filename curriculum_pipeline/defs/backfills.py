"""The UI's "Materialize all" is a backfill of every partition that existed at its launch, of whichever output."""

import time
from collections.abc import Collection, Iterator

import dagster as dg

from curriculum_pipeline.defs import records
from curriculum_pipeline.errors import UserError

TAG = "dagster/backfill"
# They first make whatever their build lacks, so they must not run beside those that make the same.
CATCHING_UP = {dg.AssetKey("schedule"), dg.AssetKey("manifest")}


def wait_for_turn(context: dg.AssetExecutionContext) -> None:
    """A run waits only for older ones, so no two wait for each other."""
    if not (backfill := context.run.tags.get(TAG)):
        return

    def catches_up(run: dg.DagsterRun) -> bool:
        return bool(CATCHING_UP.intersection(run.asset_selection or ()))

    def is_blocked() -> bool:
        runs = context.instance.get_runs(dg.RunsFilter(tags={TAG: backfill}), cursor=context.run.run_id)
        return any(not run.is_finished and (catches_up(run) or catches_up(context.run)) for run in runs)

    while is_blocked():
        time.sleep(1)


def left_alone(context: dg.AssetExecutionContext, own: Collection[str]) -> Iterator[dg.AssetMaterialization]:
    """Refuse other builds' partitions, unless nobody chose them. A backfill fails if it hears nothing of one."""
    if not (foreign := sorted(set(context.partition_keys) - set(own))):
        return
    backfill = context.instance.get_backfill(name) if (name := context.run.tags.get(TAG)) else None
    if not (backfill and CATCHING_UP.intersection(backfill.asset_selection or ())):
        raise UserError(
            f"The partition {foreign[0]} belongs to another output than the one in this run's settings, or to an "
            "earlier build of it. Give the run that build's settings, or choose other partitions."
        )
    context.log.info(f"{len(foreign):,} partitions belong to other builds. Their last records are repeated unchanged.")
    for asset in sorted(key.to_user_string() for key in context.selected_asset_keys):
        yield from filter(None, (records.repeated(context.instance, asset, key) for key in foreign))
