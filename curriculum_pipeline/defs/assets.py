"""The asset graph. Each asset calls one stage of the build and says what came of it.

A partitioned asset takes a range of partitions in one run and spreads them over its own workers, because a process
for each partition would cost more than most partitions do.
"""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg
import numpy as np

from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.defs.partitions import PARTS, STEPS, register_steps, step_keys
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.schedule.promises import PROMISES
from curriculum_pipeline.shards import verify
from curriculum_pipeline.shards.manifest import TRAIN_GLOB
from curriculum_pipeline.shards.tables import numbers
from curriculum_pipeline.stages import build as build_stage
from curriculum_pipeline.stages import documents as documents_stage
from curriculum_pipeline.stages import scores as scores_stage
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.stages.origins import shown
from curriculum_pipeline.stages.plan import Plan
from curriculum_pipeline.stages.tables import read_table
from curriculum_pipeline.storage import key_of

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)

Result = dg.MaterializeResult[None]
COMMON: dict[str, Any] = {"group_name": "curriculum"}
BY_RANGE: dict[str, Any] = COMMON | {"backfill_policy": dg.BackfillPolicy.single_run()}


@dg.asset(**COMMON, code_version="1")
def corpus(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> Result:
    """The input files, split into parts. Each part becomes a partition of `documents` and `scores`."""
    selection, sources = build.corpus.select(), build.corpus.sources
    context.instance.add_dynamic_partitions(str(PARTS.name), [part.name for part in selection.parts])
    return dg.MaterializeResult(
        data_version=dg.DataVersion(key_of([part.stamp for part in selection.parts])),
        metadata={
            "inputs": dg.MetadataValue.json([shown(path) for path in build.settings.inputs]),
            "files": len(sources),
            "megabytes": sum(source.size for source in sources) / 1e6,
            "parts": len(selection.parts),
            "share to read": float(selection.share),
        },
    )


@dg.asset(**COMMON, deps=["distilled_classifier"], code_version="1")
def classifier(build: dg.ResourceParam[Build]) -> Result:
    """The model that scores the documents: the one that `model` names, else the last distilled, else the bundled."""
    model = build.model
    return dg.MaterializeResult(
        data_version=dg.DataVersion(model.digest),
        metadata={"model": model.name, "rubric": model.rubric.name, "card": build.tools.classifier.card},
    )


@dg.asset(**BY_RANGE, deps=[corpus], partitions_def=PARTS, code_version=str(documents_stage.VERSION))
def documents(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> Result:
    """Each document's tokens, Flesch Reading Ease, MTLD and compression ratio, from one pass over the text."""
    parts = _parts(context, build)
    # If the same run scores them next, each worker does so at once, and none waits while this asset is recorded.
    ahead = scores.key in context.job_def.asset_layer.executable_asset_keys
    make = scores_stage.make_with_documents if ahead else documents_stage.make
    paths = build.each_part(make, documents_stage.stored, parts, "reading")
    for part, path in zip(parts, paths, strict=True):
        columns = numbers(read_table(path))
        metadata = {
            "source": shown(part.pieces[0].source.path),
            "files": len({piece.source.path for piece in part.pieces}),
            "dagster/row_count": len(columns["tokens"]),
            "empty": int(np.sum(columns["tokens"] == 0)),
            "tokens": int(columns["tokens"].sum()),
            "megabytes of text": float(columns["bytes"].sum() / 1e6),
            "path": dg.MetadataValue.path(str(path)),
        }
        context.add_asset_metadata(metadata, partition_key=part.name)
    return dg.MaterializeResult(data_version=dg.DataVersion(key_of([path.stem for path in paths])))


@dg.asset(**BY_RANGE, deps=[documents, classifier], partitions_def=PARTS, code_version=str(scores_stage.VERSION))
def scores(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> Result:
    """The classifier's score and probability of junk for each document, from its stored tokens."""
    parts = _parts(context, build)
    paths = build.each_part(scores_stage.make, scores_stage.stored, parts, "scoring")
    for part, path in zip(parts, paths, strict=True):
        columns = numbers(read_table(path))
        known = {name: values[~np.isnan(values)] for name, values in columns.items()}
        means = {f"mean {name}": float(values.mean()) for name, values in known.items() if len(values)}
        metadata = {"dagster/row_count": len(columns["score"]), **means, "path": dg.MetadataValue.path(str(path))}
        context.add_asset_metadata(metadata, partition_key=part.name)
    return dg.MaterializeResult(data_version=dg.DataVersion(key_of([path.stem for path in paths])))


@dg.asset(**COMMON, deps=[scores, classifier], code_version=str(build_stage.VERSION))
def schedule(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> Result:
    """The hold-out, and the step of every training document. Each step becomes a partition of `shards`."""
    plan = build.schedule()
    register_steps(context.instance, build, plan.layout.steps)
    return dg.MaterializeResult(
        data_version=dg.DataVersion(build.key),
        metadata={
            "steps": plan.layout.steps,
            "tokens": plan.layout.tokens,
            "batch tokens": plan.layout.batch_tokens,
            "corpus": {side: count.model_dump() for side, count in plan.outline.corpus.items()},
            "stages": {stage.curriculum_stage: stage.tokens for stage in plan.outline.stages},
            "schedule": build.settings.schedule,
            "signal": plan.outline.signal,
        },
    )


@dg.asset(**BY_RANGE, deps=[schedule], partitions_def=STEPS, code_version=str(build_stage.VERSION))
def shards(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> Result:
    """A step's token shards in llm.c's format. They appear in the output folder when `manifest` publishes them."""
    keys = step_keys(build, Plan.load(build.staging).layout.steps)
    _require_own(context, keys, "output")
    written = build.write_shards({keys.index(key) for key in context.partition_keys})
    for step, group in itertools.groupby(written, lambda shard: shard.step):
        if step is not None:
            first, *_ = files = list(group)
            metadata = {
                "curriculum_stage": first.curriculum_stage,
                "files": {shard.file: shard.sha256 for shard in files},
                "tokens": sum(shard.tokens for shard in files),
                "batches": sum(shard.batches for shard in files),
                "dagster/row_count": sum(shard.documents for shard in files),
            } | {f"mean {name}": value for name, value in first.mean_signals.items()}
            context.add_asset_metadata(metadata, partition_key=keys[step])
    return dg.MaterializeResult(data_version=dg.DataVersion(build.stream_key))


@dg.asset(
    **COMMON,
    deps=[shards, schedule, classifier],
    check_specs=[dg.AssetCheckSpec(name, asset="manifest", description=text) for name, text in PROMISES.items()],
    code_version=str(build_stage.VERSION),
)
def manifest(build: dg.ResourceParam[Build]) -> Iterator[dg.AssetCheckResult | Result]:
    """The finished build. It is published only if it keeps all five promises."""
    staged = build.manifest()
    verdicts = verify.check_promises(build.staging, staged, build.workers)
    for verdict in verdicts:
        yield dg.AssetCheckResult(check_name=verdict.promise, passed=verdict.passed, description=verdict.detail)
    if problems := verify.broken(build.output.folder, staged, verdicts):
        raise UserError(f"{problems[0]} Nothing was published. A mix fails by rare chance, which another --seed cures.")
    build.publish(staged, verdicts)
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(staged.key),
        metadata={
            "trainer glob": dg.MetadataValue.path(str(build.output.folder.resolve() / TRAIN_GLOB)),
            "shards": len(staged.shards),
            "tokens": staged.tokens,
            "batches": staged.batches,
        },
    )


def _parts(context: dg.AssetExecutionContext, build: Build) -> list[Part]:
    by_name = {part.name: part for part in build.corpus.select().parts}
    _require_own(context, list(by_name), "input")
    return [by_name[key] for key in context.partition_keys]


def _require_own(context: dg.AssetExecutionContext, own: list[str], owner: str) -> None:
    if foreign := sorted(set(context.partition_keys) - set(own)):
        raise UserError(f"The partition {foreign[0]} belongs to another {owner} than the one in this run's settings.")
