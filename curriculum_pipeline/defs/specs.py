"""The partitioned assets, which more than one step may record."""

import warnings
from typing import Any

import dagster as dg

from curriculum_pipeline.defs.partitions import PARTS, STEPS
from curriculum_pipeline.stages import build, documents, scores

warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec", dg.PreviewWarning)

COMMON: dict[str, Any] = {"group_name": "curriculum"}
DOCUMENTS = dg.AssetSpec(
    "documents",
    description="Each document's tokens, Flesch Reading Ease, MTLD and compression ratio, from one pass over the text.",
    deps=["parts"],
    partitions_def=PARTS,
    code_version=str(documents.VERSION),
    skippable=True,
    **COMMON,
)
SCORES = dg.AssetSpec(
    "scores",
    description="The classifier's score and probability of junk for each document, from its stored tokens.",
    deps=[DOCUMENTS, "classifier"],
    partitions_def=PARTS,
    code_version=str(scores.VERSION),
    skippable=True,
    **COMMON,
)
SHARDS = dg.AssetSpec(
    "shards",
    description="A step's token shards. They appear in the output folder when the manifest publishes them.",
    deps=["steps"],
    partitions_def=STEPS,
    code_version=str(build.VERSION),
    skippable=True,
    **COMMON,
)
ON_PLAN = dg.AssetCheckSpec(
    "keeps_to_its_plan",
    asset=SHARDS.key,
    description="No shard of the step strays from its planned mix by more than chance.",
    partitions_def=STEPS,
)


def own_partitions_of(spec: dg.AssetSpec) -> dg.AssetDep:
    """By default an asset would depend on every output's partitions. It sees to those of its own build itself."""
    return dg.AssetDep(spec, partition_mapping=dg.SpecificPartitionsPartitionMapping([]))
