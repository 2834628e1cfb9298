"""What a build says when it ends."""

from collections.abc import Iterator

from curriculum_pipeline.api import Built
from curriculum_pipeline.schedule.anneal import EASY_FIRST
from curriculum_pipeline.schedule.layout import BATCH_TOKENS, STEPS
from curriculum_pipeline.shards.manifest import TRAIN_GLOB, Manifest, Shard
from curriculum_pipeline.shards.tables import score_column


def summarize(built: Built, seconds: float) -> str:
    manifest, folder = built.manifest, built.folder
    verb = "Up to date:" if built.up_to_date else "Built"
    shards, documents = len(manifest.shards), sum(step.documents for step in manifest.steps)
    lines = [
        f"{verb} {shards:,} shards, {manifest.tokens:,} tokens, {documents:,} documents ({seconds:.1f} s).",
        f"Scored by {built.model}.",
        *_mix(manifest),
        *_notes(built),
        "",
        f"Train on:     {folder / TRAIN_GLOB}",
        *([f"Validate on:  {folder / manifest.validation.file}"] if manifest.validation else []),
        f"The trainer must read all {manifest.batches:,} batches of {manifest.batch_tokens:,} tokens, in order.",
    ]
    return "\n".join(lines)


def _mix(manifest: Manifest) -> Iterator[str]:
    def mean(name: str, shards: list[Shard]) -> float:
        total = sum((shard.mean_signals[name] or 0) * shard.tokens for shard in shards)
        return total / sum(shard.tokens for shard in shards)

    rubric, shards = manifest.model.rubric, manifest.shards
    for name, style in [(score_column(rubric), ".2f"), ("junk", ".1%")][: 1 + rubric.junk]:
        yield f"Mean {name}: {mean(name, shards[:1]):{style}} in the first shard, {mean(name, shards):{style}} overall."


def _notes(built: Built) -> Iterator[str]:
    manifest = built.manifest
    settings, corpus, steps = manifest.settings, manifest.corpus, len(manifest.steps)
    shrunk = [f"--steps shrank to {steps}"] * (not settings.steps and steps != STEPS)
    if not settings.batch_tokens and manifest.batch_tokens != BATCH_TOKENS:
        shrunk.append(f"--batch-tokens shrank to {manifest.batch_tokens:,}")
    if shrunk:
        yield f"The run is small, so the default {' and '.join(shrunk)}."
    if manifest.steps[0].curriculum_stage != EASY_FIRST:
        yield "With fewer than three steps nothing can be put off, so this is a plain shuffle."
    if manifest.sampled_share < 1:
        yield f"The budget is far below the corpus, so a seeded {manifest.sampled_share:.1%} of it was read."
    if (passes := manifest.tokens / corpus["train"].tokens) != 1:
        yield f"The budget is {passes:.3g} passes over the {corpus['train'].tokens:,} training tokens that were read."
    if own := [item.path for item in manifest.inputs if item.role == "validation"]:
        more = f" and {len(own) - 1} more" if len(own) > 1 else ""
        yield f"{own[0]}{more} is the validation set (--val), and is not trained on."
        yield f"Left out {corpus['in_validation'].documents:,} training documents that are also in it."
    elif manifest.validation:
        held = manifest.validation
        yield f"Held out for validation: {held.documents:,} documents, {held.tokens:,} tokens."
    elif settings.holdout != 0:
        yield "No document fell in the hold-out, so there is no validation file. Raise --holdout to get one."
    if empty := corpus["empty"].documents:
        yield f"Left out {empty:,} null or empty texts."
    if leading := sum(item.leading_tokens_left_out for item in manifest.inputs):
        yield f"Left out {leading:,} leading tokens, the fragments of documents that start outside the input."
    if others := built.passed_over:
        yield f"Passed over {len(others):,} files in no known format, such as {others[0]}."
