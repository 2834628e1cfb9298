"""The assets that make a classifier. They are the only ones that call a language model.

They do so only in a run whose `distill` resource names a corpus and a model file. In any other, such as
"Materialize all", each says that nothing was asked for, and the classifier in use stays.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import dagster as dg

from curriculum_pipeline.defs import records
from curriculum_pipeline.defs.assets import BY_RANGE, COMMON, Result
from curriculum_pipeline.distillation import card, drawing, gate, tuning
from curriculum_pipeline.distillation.chain import Distillation
from curriculum_pipeline.distillation.sample import PARTS
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline.storage import digest_of, key_of

Asked = dg.ResourceParam[Distillation | None]
GROUP: dict[str, Any] = {"group_name": "distillation"}
LABELER_PARTS = dg.StaticPartitionsDefinition(PARTS)
LABELS_VERSION = "1"
CHECK = "no_worse_than_in_use"
NOT_ASKED = "No distillation was asked for. Give the `distill` resource its `inputs` and `out`."
NO_LABELER = "These settings use no labeler."


@dg.asset(**COMMON | GROUP, code_version=str(drawing.VERSION))
def sample(context: dg.AssetExecutionContext, distill: Asked) -> Result:
    """A seeded draw from the corpus, split once. It stays pinned until this asset is asked for again."""
    if not distill:
        return _skipped(context, NOT_ASKED)
    drawn = distill.draw_sample()
    return dg.MaterializeResult(
        data_version=dg.DataVersion(drawn.key(*drawn.counts)),
        metadata={
            "dagster/row_count": drawn.counts.total(),
            "splits": dict(drawn.counts),
            "files in the corpus": len(drawn.about.files),
            "share read": drawn.about.share_read,
            "path": dg.MetadataValue.path(drawn.path),
        },
    )


@dg.asset(**COMMON | GROUP, deps=[sample], code_version="1")
def teacher_labels(context: dg.AssetExecutionContext, distill: Asked) -> Result:
    """The strong model's score, junk flag and reason for each of its documents, under the user's corrections."""
    if not distill:
        return _skipped(context, NOT_ASKED)
    labels, path = distill.teach(), distill.folder.teacher_path
    metadata = _described(labels) | {"corrected": labels.corrected, "dollars spent": distill.result().spent}
    return dg.MaterializeResult(
        data_version=dg.DataVersion(digest_of(path)), metadata=metadata | {"path": dg.MetadataValue.path(path)}
    )


@dg.asset(**COMMON | GROUP, deps=[teacher_labels], code_version="1")
def labeler_prompt(context: dg.AssetExecutionContext, distill: Asked) -> Result:
    """The labeler's prompt, evolved by GEPA towards the teacher, with every candidate and its score."""
    if not (distill and distill.settings.asks_labeler):
        return _skipped(context, NO_LABELER if distill else NOT_ASKED)
    evolution = distill.evolve()
    return dg.MaterializeResult(
        data_version=dg.DataVersion(key_of(evolution.prompt)),
        metadata={
            "prompt": evolution.prompt,
            "candidates": dg.MetadataValue.json([candidate.model_dump() for candidate in evolution.candidates]),
            "agreement": _fixed(card.agreement_table({"before": evolution.before, "after": evolution.after})),
            "dollars spent": distill.result().spent,
            "path": dg.MetadataValue.path(distill.prompt_path),
        },
    )


@dg.asset(
    **BY_RANGE | GROUP,
    deps=[labeler_prompt, sample],
    partitions_def=LABELER_PARTS,
    code_version=LABELS_VERSION,
    output_required=False,
)
def labeler_labels(context: dg.AssetExecutionContext, distill: Asked) -> Iterator[Any]:
    """The small model's labels. A run may take any of the parts to a server of its own; a small sample fills few."""
    inputs = records.provenance({name: records.shown(context.instance, name) for name in ("labeler_prompt", "sample")})

    def event(part: str, version: str, metadata: dict[str, Any]) -> dg.AssetMaterialization:
        tags = inputs | {records.DATA: version, records.CODE: LABELS_VERSION}
        return dg.AssetMaterialization(context.asset_key, partition=part, metadata=metadata, tags=tags)

    def events() -> Iterator[dg.AssetMaterialization]:
        rest, reason = dict.fromkeys(context.partition_keys), NO_LABELER if distill else NOT_ASKED
        if distill and distill.settings.asks_labeler:
            reason = "The sample is too small to fill this part."
            for part, labels in distill.label(context.partition_keys):
                del rest[part]
                path = distill.part_path(part)
                yield event(part, digest_of(path), _described(labels) | {"path": dg.MetadataValue.path(path)})
        for part in rest:
            earlier = None if distill else records.repeated(context.instance, "labeler_labels", part)
            yield earlier or event(part, records.UNCHANGING, {"skipped": reason})

    yield from records.as_outputs(context, events())


@dg.asset(
    **COMMON | GROUP,
    deps=[labeler_labels, teacher_labels],
    check_specs=[
        dg.AssetCheckSpec(
            CHECK,
            asset="distilled_classifier",
            blocking=True,
            description="On the validation split it agrees with the teacher as well as the classifier in use does.",
        )
    ],
    code_version=str(tuning.VERSION),
)
def distilled_classifier(context: dg.AssetExecutionContext, distill: Asked) -> Iterator[dg.AssetCheckResult | Result]:
    """A classifier trained on those labels. It becomes `classifier` only if it passes its check."""
    if not distill:
        yield _skipped(context, NOT_ASKED)
        yield dg.AssetCheckResult(passed=True, description=NOT_ASKED)
        return
    settings, (path, model, verdict) = distill.settings, distill.train()
    yield dg.MaterializeResult(
        data_version=dg.DataVersion(digest_of(path)),
        metadata={
            "agreement": _fixed(card.agreement_table(model.card["distillation"]["agreement"])),
            "confusion": _fixed("\n\n".join(card.confusion_tables(model))),
            "card": model.card,
            "path": dg.MetadataValue.path(path),
        },
    )
    # Only an error blocks, so a forced classifier goes on under a warning.
    severity = dg.AssetCheckSeverity.WARN if settings.force else dg.AssetCheckSeverity.ERROR
    yield dg.AssetCheckResult(
        passed=verdict.passed, severity=severity, description=verdict.detail, metadata=verdict.validation
    )
    gate.settle(verdict, path, settings, distill.rubric)


def _skipped(context: dg.AssetExecutionContext, reason: str) -> Result:
    """A run that asks for no distillation leaves the last one on show."""
    if reason == NOT_ASKED and (earlier := records.repeated(context.instance, context.asset_key.to_user_string())):
        return records.as_result(earlier)
    return dg.MaterializeResult(data_version=dg.DataVersion(records.UNCHANGING), metadata={"skipped": reason})


def _described(labels: LabelSet) -> dict[str, Any]:
    scores = Counter(round(label.score) for label in labels.by_id.values())
    return {
        "source": labels.source,
        "dagster/row_count": len(labels.by_id),
        "unlabelled": dict(Counter(labels.unlabelled.values())),
        "scores": {str(score): count for score, count in sorted(scores.items())},
        "junk": sum(label.is_junk for label in labels.by_id.values()),
    }


def _fixed(table: str) -> dg.MarkdownMetadataValue:
    return dg.MetadataValue.md(f"```\n{table}\n```")
