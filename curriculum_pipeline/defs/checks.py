"""The check on each step. Its verdict is kept in the step's metadata, so it can be given again once files are gone."""

from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_type_hints

import dagster as dg

from curriculum_pipeline.defs import records
from curriculum_pipeline.defs.specs import ON_PLAN, SHARDS
from curriculum_pipeline.defs.step_metadata import FINDING, PASSED

# `AssetCheckResult` cannot name one partition of a range. An evaluation can, but the UI shows it only if it names its
# materialization, with a type that Dagster does not export.
Target = get_args(get_type_hints(dg.AssetCheckEvaluation.__new__)["target_materialization_data"])[0]


def with_checks(context: dg.AssetExecutionContext, events: Iterable[Any]) -> Iterator[Any]:
    """Dagster has stored an event by the time it asks for the next."""
    for event in events:
        yield event
        if isinstance(event, dg.AssetMaterialization | dg.MaterializeResult) and event.asset_key == SHARDS.key:
            yield from check(context.instance, getattr(event, "partition", None) or context.partition_key)


def check(instance: dg.DagsterInstance, partition: str) -> Iterator[dg.AssetCheckEvaluation]:
    record = records.latest(instance, "shards", partition)
    if record and (event := record.asset_materialization) and PASSED in event.metadata:
        yield dg.AssetCheckEvaluation(
            SHARDS.key,
            ON_PLAN.name,
            passed=bool(event.metadata[PASSED].value),
            metadata={name: event.metadata[name] for name in ("output", FINDING)},
            target_materialization_data=Target(
                storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
            ),
            severity=dg.AssetCheckSeverity.WARN,
            partition=event.partition,
        )
