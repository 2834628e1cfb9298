"""The asset graph. Each asset calls one stage of the build and says what came of it.

A partitioned asset takes a range of partitions in one run and spreads them over its own workers, because a process
for each partition would cost more than most partitions do.
"""

import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

import dagster as dg

from curriculum_pipeline.defs import backfills, columns, metadata, reading, records, writing
from curriculum_pipeline.defs.checks import check, with_checks
from curriculum_pipeline.defs.partitions import PARTS, STEPS, parts_by_key, register, retire_replaced, step_keys
from curriculum_pipeline.defs.recorder import Recorder
from curriculum_pipeline.defs.recorder import Result as Result
from curriculum_pipeline.defs.recovery import coping, remake_schedule, remake_scores
from curriculum_pipeline.defs.specs import COMMON as COMMON
from curriculum_pipeline.defs.specs import DOCUMENTS, ON_PLAN, SCORES, SHARDS, own_partitions_of
from curriculum_pipeline.defs.spread import PARTS_PER_RUN, STEPS_PER_RUN, backfill_policy
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.schedule.promises import PROMISES
from curriculum_pipeline.shards import verify
from curriculum_pipeline.shards.manifest import scores_name
from curriculum_pipeline.stages.build import VERSION, Build
from curriculum_pipeline.stages.lineage import write_lineage
from curriculum_pipeline.stages.origins import shown
from curriculum_pipeline.storage import key_of

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)

Context: TypeAlias = dg.AssetExecutionContext
Built: TypeAlias = dg.ResourceParam[Build]
BY_RANGE: dict[str, Any] = COMMON | {"backfill_policy": dg.BackfillPolicy.single_run()}
documents, scores = DOCUMENTS, SCORES


def corpus_version(build: Build) -> str:
    return key_of([source.stamp for source in build.corpus.sources])


@dg.asset(**COMMON, code_version="1")
def corpus(context: Context, build: Built) -> Iterator[Any]:
    """The input files. Its data version changes when one comes, goes or changes."""
    recorder = Recorder(context, build)

    def events() -> Iterator[Result]:
        sources = build.corpus.sources
        yield recorder.of_whole(
            corpus_version(build),
            {},
            {
                "inputs": dg.MetadataValue.json([shown(path) for path in build.settings.inputs]),
                "files": len(sources),
                "megabytes": sum(source.size for source in sources) / 1e6,
            },
        )

    yield from coping(recorder, events)


# Dagster would hold every output's partitions stale whenever an asset above them changed. So `parts` and `steps` stand
# between, with a version that never changes: what changes above them is in the partitions' keys.


@dg.asset(**COMMON, deps=[corpus], code_version="1")
def parts(context: Context, build: Built) -> Iterator[Any]:
    """The files, cut into parts. Each is a partition of the documents and the scores."""
    recorder = Recorder(context, build)

    def events() -> Iterator[Result]:
        register(context.instance, PARTS, keys := parts_by_key(build))
        shown = {columns.ROWS: len(keys), "share to read": float(build.corpus.select().share)}
        yield recorder.of_whole(records.UNCHANGING, {"corpus": recorder.used("corpus", corpus_version(build))}, shown)

    yield from coping(recorder, events)


@dg.asset(**COMMON, deps=["distilled_classifier"], code_version="1")
def classifier(build: Built) -> Result:
    """The model that scores documents: the one named in the settings, else the last distilled, else the bundled."""
    model = build.model
    return dg.MaterializeResult(
        data_version=dg.DataVersion(model.digest),
        metadata={"model": model.name, "rubric": model.rubric.name, "card": build.tools.classifier.card},
    )


@dg.multi_asset(specs=[DOCUMENTS, SCORES], can_subset=True, backfill_policy=backfill_policy(PARTS_PER_RUN))
def read_parts(context: Context, build: Built) -> Iterator[Any]:
    """One step for both, so that a worker scores each part as soon as it has read it."""
    recorder = Recorder(context, build)

    def events() -> Iterator[dg.AssetMaterialization]:
        own = parts_by_key(build)
        yield from backfills.left_alone(context, own)
        chosen = {key: own[key] for key in context.partition_keys if key in own}
        yield from reading.read(recorder, chosen, context.selected_asset_keys)

    def remake(build: Build) -> None:
        if not parts_by_key(build).keys() >= set(context.partition_keys):
            remake_scores(build)

    yield from records.as_outputs(context, coping(recorder, events, remake))


@dg.asset(**COMMON, deps=[own_partitions_of(SCORES), corpus, classifier], code_version=str(VERSION))
def schedule(context: Context, build: Built) -> Iterator[Any]:
    """The hold-out, and the step of every training document. It first reads any part that is not yet scored."""
    recorder = Recorder(context, build)

    def events() -> Iterator[dg.AssetMaterialization | Result]:
        build.admit()
        yield from reading.read_the_rest(recorder)
        published = writing.finished(build)
        outline, folder = (published, build.output.folder) if published else (build.schedule().outline, build.staging)
        key, part = parts_by_key(build).popitem()
        inputs = _causes(recorder) | {"scores": recorder.used("scores", str(reading.scores_version(build, part)), key)}
        shown = metadata.of_schedule(outline) | {columns.SCHEMA: columns.of_parquet(folder / scores_name(0))}
        yield recorder.of_whole(build.key, inputs, shown)

    yield from coping(recorder, events)


@dg.asset(**COMMON, deps=[schedule], code_version="1")
def steps(context: Context, build: Built) -> Iterator[Any]:
    """The schedule, cut into steps. Each is a partition of the shards."""
    recorder = Recorder(context, build)

    def events() -> Iterator[Result]:
        outline = writing.outline(build)
        register(context.instance, STEPS, step_keys(build, outline.layout.steps))
        inputs = {"schedule": recorder.used("schedule", build.key)}
        yield recorder.of_whole(records.UNCHANGING, inputs, metadata.of_steps(outline))

    yield from coping(recorder, events, remake_schedule)


@dg.multi_asset(specs=[SHARDS], check_specs=[ON_PLAN], can_subset=True, backfill_policy=backfill_policy(STEPS_PER_RUN))
def shards(context: Context, build: Built) -> Iterator[Any]:
    """A run may also ask for the check alone."""
    recorder = Recorder(context, build)

    def events() -> Iterator[dg.AssetMaterialization]:
        own = {key: step for step, key in enumerate(step_keys(build, writing.outline(build).layout.steps))}
        yield from backfills.left_alone(context, own)
        yield from writing.write(recorder, {own[key] for key in context.partition_keys if key in own})

    if context.selected_asset_keys:
        yield from with_checks(context, records.as_outputs(context, coping(recorder, events, remake_schedule)))
    else:
        yield from (verdict for key in context.partition_keys for verdict in check(context.instance, key))


@dg.asset(
    **COMMON,
    deps=[own_partitions_of(SHARDS), schedule, corpus, classifier],
    check_specs=[dg.AssetCheckSpec(name, asset="manifest", description=text) for name, text in PROMISES.items()],
    code_version=str(VERSION),
)
def manifest(context: Context, build: Built) -> Iterator[Any]:
    """The finished build, published only if it keeps all five promises. It first writes any step that is missing."""
    recorder = Recorder(context, build)

    def events() -> Iterator[dg.AssetMaterialization | dg.AssetCheckResult | Result]:
        yield from writing.write_the_rest(recorder)
        published = writing.finished(build)
        made, folder = (published, build.output.folder) if published else (build.manifest(), build.staging)
        verdicts, count = verify.check_promises(folder, made, build.workers), made.layout.steps
        checks = [
            dg.AssetCheckResult(check_name=verdict.promise, passed=verdict.passed, description=verdict.detail)
            for verdict in verdicts
        ]
        if problems := verify.broken(build.output.folder, made, verdicts):
            yield from checks
            raise UserError(
                f"{problems[0]} Nothing was published. A mix fails by rare chance, which another --seed cures."
            )
        if not published:
            write_lineage(build, made, writing.runs_behind(recorder, count))
            build.publish(made, verdicts)
            writing.note_published(build, made)
        if backfills.TAG not in context.run.tags:  # Dagster fails a backfill if any of its partitions is deleted.
            retire_replaced(context.instance, build, count)
        last = writing.version_of(made.shards[-made.shards_per_step :]), step_keys(build, count)[-1]
        inputs = {"schedule": recorder.used("schedule", build.key), "shards": recorder.used("shards", *last)}
        shown = {
            "trainer glob": metadata.path(build.output.folder.resolve() / made.kind.train_glob),
            columns.ROWS: sum(shard.documents for shard in made.shards),
            "shards": len(made.shards),
            "tokens": made.tokens,
            "batches": made.batches,
        }
        yield recorder.of_whole(made.key, _causes(recorder) | inputs, shown)
        yield from checks

    yield from with_checks(context, coping(recorder, events, remake_schedule))


def _causes(recorder: Recorder) -> dict[str, records.Input]:
    """Staleness does not pass through other assets, so those that must show it depend on these directly."""
    versions = {"corpus": corpus_version(recorder.build), "classifier": recorder.build.model.digest}
    return {asset: recorder.used(asset, version) for asset, version in versions.items()}
