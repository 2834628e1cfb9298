"""A command's jobs, as Dagster runs in this process that share a tag."""

import uuid
from collections.abc import Sequence

import dagster as dg
from filelock import FileLock

from curriculum_pipeline.config import Options
from curriculum_pipeline.defs.connections import kept_open
from curriculum_pipeline.defs.instance import dagster_home
from curriculum_pipeline.defs.orphans import end_orphans, process_tag
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.stages.origins import shown


def open_instance() -> dg.DagsterInstance:
    folder = dagster_home()
    if not folder.is_dir():
        raise UserError(f"{folder}: DAGSTER_HOME is not a folder.")
    # Two first builds would both try to create its databases.
    with blame(folder, "cannot open Dagster's instance", OSError, dg.DagsterError), FileLock(folder / ".lock"):
        end_orphans(instance := dg.DagsterInstance.from_config(str(folder)))
    return instance


class Runs:
    def __init__(
        self,
        definitions: dg.Definitions,
        instance: dg.DagsterInstance,
        resource: str,
        settings: Options,
    ) -> None:
        """The settings are the resource's, and have an `out`."""
        self.definitions, self.instance = definitions, instance
        out = shown(dict(settings)["out"].resolve())
        self.tags = {f"curriculum/{resource}": uuid.uuid4().hex[:12], "curriculum/out": out} | process_tag()
        self.config = {
            "resources": {resource: {"config": settings.model_dump(mode="json", exclude_none=True)}},
            "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        }

    def execute_range(self, job: str, first: str, last: str) -> None:
        self.execute(job, {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last})

    def execute(self, job: str, tags: dict[str, str] | None = None, only: Sequence[str] = ()) -> None:
        selection = list(map(dg.AssetKey, only)) or None
        try:
            with kept_open(self.instance):
                result = self.definitions.resolve_job_def(job).execute_in_process(
                    self.config, self.instance, tags=self.tags | (tags or {}), asset_selection=selection
                )
        except dg.DagsterExecutionInterruptedError as error:
            raise KeyboardInterrupt from error
        if not result.success:  # Any fault has been raised by now, so the run was cancelled.
            raise KeyboardInterrupt
