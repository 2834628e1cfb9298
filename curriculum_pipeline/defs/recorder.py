"""Makes the materializations of one build in one run. Each names its output, its inputs and its run."""

from collections.abc import Mapping
from functools import cached_property

import dagster as dg

from curriculum_pipeline.defs import records
from curriculum_pipeline.defs.metadata import Metadata, path
from curriculum_pipeline.defs.partitions import output_label
from curriculum_pipeline.defs.records import Input
from curriculum_pipeline.stages.build import Build

Result = dg.MaterializeResult[None]


class Recorder:
    def __init__(self, context: dg.AssetExecutionContext, build: Build) -> None:
        self.context, self.build = context, build
        self.instance, self.run = context.instance, context.run
        self.label = output_label(build)

    def used(self, asset: str, version: str, partition: str | None = None) -> Input:
        return records.used(self.instance, asset, version, self.label, partition)

    def of_whole(self, version: str, inputs: Mapping[str, Input], metadata: Metadata) -> Result:
        return dg.MaterializeResult(
            data_version=dg.DataVersion(version), metadata=self._output | metadata, tags=self._tags(inputs)
        )

    def of_partition(
        self, asset: dg.AssetSpec, key: str, version: str, inputs: Mapping[str, Input], metadata: Metadata
    ) -> dg.AssetMaterialization:
        tags = self._tags(inputs) | {records.DATA: version, records.CODE: str(asset.code_version)}
        return dg.AssetMaterialization(asset.key, partition=key, metadata=self._output | metadata, tags=tags)

    @cached_property
    def _output(self) -> Metadata:
        return {"output": path(self.build.output.folder.resolve())}

    def _tags(self, inputs: Mapping[str, Input]) -> dict[str, str]:
        return records.provenance(inputs) | {records.OUTPUT: self.label, records.RUN: self.run.run_id}
