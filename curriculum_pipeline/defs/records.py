"""Versions and provenance: the tags from which Dagster tells what is stale, and what an instance has on record.

Left to itself, Dagster gives a whole range one data version, and takes whatever ran last for an asset's input. So each
materialization here states its own version, and those of the inputs that it was really made from.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import dagster as dg

DATA, CODE, RUN, OUTPUT = "dagster/data_version", "dagster/code_version", "curriculum/run", "curriculum/output"
INPUT, POINTER = "dagster/input_data_version", "dagster/input_event_pointer"
# Dagster assumes this version of an input that it has never seen, so giving it to an asset makes nothing stale.
UNCHANGING = "INITIAL"
MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION
PAGE = 500


class Input(NamedTuple):
    version: str
    event: int | None = None


def provenance(inputs: Mapping[str, Input]) -> dict[str, str]:
    tags = {}
    for asset, (version, event) in inputs.items():
        tags[f"{INPUT}/{asset}"] = version
        tags[f"{POINTER}/{asset}"] = str(event or "NULL")
    return tags


def latest(instance: dg.DagsterInstance, asset: str, partition: str | None = None) -> dg.EventLogRecord | None:
    wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[partition] if partition else None)
    return next(iter(instance.fetch_materializations(wanted, limit=1).records), None)


def tags_of(record: dg.EventLogRecord | None) -> Mapping[str, str]:
    return (record and record.asset_materialization and record.asset_materialization.tags) or {}


def shown(instance: dg.DagsterInstance, asset: str) -> Input:
    record = latest(instance, asset)
    return Input(tags_of(record).get(DATA, UNCHANGING), record and record.storage_id)


def used(instance: dg.DagsterInstance, asset: str, version: str, output: str, partition: str | None = None) -> Input:
    """It points to the asset's last event only if that is of this version, and of no other output."""
    tags = tags_of(record := latest(instance, asset, partition))
    is_own = tags.get(DATA) == version and tags.get(OUTPUT, output) == output
    return Input(version, record.storage_id if record and is_own else None)


def versions(instance: dg.DagsterInstance, asset: str) -> dict[str, str]:
    """By partition."""
    found = instance.event_log_storage.get_latest_tags_by_partition(dg.AssetKey(asset), MATERIALIZED, [DATA])
    return {key: tags[DATA] for key, tags in found.items()}


def makers(instance: dg.DagsterInstance, asset: str, partitions: Collection[str]) -> dict[str | None, str]:
    """The run that did each partition's work, which a later run may have repeated the record of."""
    last = last_events(instance, asset)
    events, runs = [last[key] for key in partitions if key in last], {}
    for start in range(0, len(events), PAGE):
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), storage_ids=events[start : start + PAGE])
        for record in instance.fetch_materializations(wanted, limit=PAGE).records:
            runs[record.partition_key] = tags_of(record).get(RUN, record.run_id)
    return runs


def last_events(instance: dg.DagsterInstance, asset: str) -> Mapping[str, int]:
    return instance.get_latest_storage_id_by_partition(dg.AssetKey(asset), MATERIALIZED)


def repeated(instance: dg.DagsterInstance, asset: str, partition: str | None = None) -> dg.AssetMaterialization | None:
    """The last materialization as it was, for a run that has to report on something that it did not touch."""
    record = latest(instance, asset, partition)
    return record and record.asset_materialization


def as_outputs(
    context: dg.AssetExecutionContext, events: Iterable[dg.AssetMaterialization]
) -> Iterator[dg.AssetMaterialization | dg.MaterializeResult[None]]:
    """A later step of the same run is skipped unless this one has outputs. Only a run of one partition has such."""
    due = set(context.selected_asset_keys) if context.has_partition_key else set()
    for event in events:
        yield as_result(event) if event.asset_key in due else event
        due.discard(event.asset_key)


def as_result(event: dg.AssetMaterialization) -> dg.MaterializeResult[None]:
    tags = event.tags or {}
    version = dg.DataVersion(tags.get(DATA, UNCHANGING))
    return dg.MaterializeResult(asset_key=event.asset_key, metadata=event.metadata, data_version=version, tags=tags)
