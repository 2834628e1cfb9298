"""What a build or a plan says when it ends."""

from collections.abc import Iterator

from curriculum_pipeline.api import Built
from curriculum_pipeline.schedule.layout import BATCH_TOKENS, STEPS
from curriculum_pipeline.shards.formats.nanotron import tokenizer_name
from curriculum_pipeline.shards.manifest import PHASES, Count, Manifest, Outline
from curriculum_pipeline.storage import Place

LEFT_OUT = {
    "contaminated": "that repeat the validation set or a benchmark (`match` in the scores names it)",
    "duplicate": "that are exact copies (--dedupe)",
    "junk": "that are junk (--drop-junk)",
    "below_min_score": "that score below --min-score",
    "below_top": "that are outside the best --top",
}


def summarize(built: Built, seconds: float) -> str:
    manifest, folder = built.manifest, built.folder
    verb = "Up to date:" if built.up_to_date else "Built"
    shards, documents = len(manifest.shards), sum(step.documents for step in manifest.steps)
    lines = [
        f"{verb} {shards:,} shards, {manifest.tokens:,} tokens, {documents:,} documents ({seconds:.1f} s).",
        f"Scored by {built.model}.",
        *notes(manifest),
        *_inputs(built),
        "",
        *_for_the_trainer(manifest, folder),
    ]
    return "\n".join(lines)


def _for_the_trainer(manifest: Manifest, folder: Place) -> Iterator[str]:
    kind, used, validation = manifest.kind, manifest.tokenizer, manifest.validation
    yield f"Train on:     {folder / kind.train_glob}"
    if validation:
        yield f"Validate on:  {folder / validation.file}"
    batches = sum(shard.batches for shard in manifest.shards) if kind.drops_remainders else manifest.batches
    if kind.holds_text:
        yield "The trainer must read the files in name order and to the end, with shuffling off."
    else:
        yield f"The trainer must read all {batches:,} batches of {manifest.batch_tokens:,} tokens, in order."
    if kind.name == "parquet" and not validation:
        yield "nanochat would take the last step for its validation set. For nanochat, build with --holdout or --val."
    if kind.name == "megatron":
        yield f"Megatron shuffles a dataset, so run each line of {folder / PHASES} as a phase: see docs/trainers.md."
        if (unread := 1 - batches * manifest.batch_tokens / manifest.tokens) >= 0.01:
            yield f"A phase is whole batches, which leaves {unread:.1%} of the tokens unread. Fewer --steps leave less."
    if kind.name == "nanotron":
        yield (
            f"In Nanotron set dataset_folder: {folder}, shuffle_files: false, tokenizer_name: {tokenizer_name(used)}, "
            f"token_size_in_bytes: {2 if used.dtype == 'uint16' else 4}, vocab_size: {used.vocabulary_size}."
        )


def notes(outline: Outline) -> Iterator[str]:
    settings, corpus, steps = outline.settings, outline.corpus, len(outline.steps)
    yield f"Schedule: {settings.schedule}, by {outline.signal}."
    for name, mean in outline.corpus_means.items():
        first, run = (_mean(name, means) for means in (outline.steps[0].mean_signals, outline.run_means))
        if mean is not None:
            whole = _mean(name, outline.corpus_means)
            yield f"Mean {name}: {first} in the first step, {run} in the run, {whole} in the corpus."
        if name != "junk" and (share := outline.null_shares[name]) >= 0.001:
            yield f"{name} is null for {share:.1%} of the tokens, which count as hardest."
    shrunk = [f"--steps shrank to {steps}"] * (not settings.steps and steps != STEPS)
    if not settings.batch_tokens and outline.batch_tokens != BATCH_TOKENS:
        shrunk.append(f"--batch-tokens shrank to {outline.batch_tokens:,}")
    if shrunk:
        yield f"The run is small, so the default {' and '.join(shrunk)}."
    if settings.schedule == "anneal" and steps < 3:
        yield "With fewer than three steps nothing can be put off, so this is a plain shuffle."
    if outline.sampled_share < 1:
        yield f"The budget is far below the corpus, so a seeded {outline.sampled_share:.1%} of it was read."
    if (passes := outline.tokens / corpus["train"].tokens) != 1:
        yield f"The budget is {passes:.3g} passes over the {corpus['train'].tokens:,} training tokens that were read."
    if outline.repeats.documents:
        yield f"Repeats: {_count(outline.repeats)}, {outline.repeats.tokens / outline.tokens:.1%} of the run."
    if outline.misses.documents:
        share = outline.misses.tokens / corpus["train"].tokens
        yield f"Never drawn: {_count(outline.misses)}, {share:.1%} of the training tokens."
    if corpus["held_out"].documents:
        yield f"Held out for validation: {_count(corpus['held_out'])}."
        if outline.sampled_share < 1:
            yield "It comes from the sample. To compare builds that read other amounts, give them one --val."
    for side, reason in LEFT_OUT.items():
        if corpus[side].documents:
            yield f"Left out {_count(corpus[side])}, {reason}."
    if empty := corpus["empty"].documents:
        yield f"Left out {empty:,} null or empty texts."


def _inputs(built: Built) -> Iterator[str]:
    manifest = built.manifest
    if own := [item.path for item in manifest.inputs if item.role == "validation"]:
        more = f" and {len(own) - 1} more" if len(own) > 1 else ""
        yield f"{own[0]}{more} is the validation set (--val), and is not trained on."
    elif not manifest.validation and manifest.settings.holdout != 0:
        yield "No document fell in the hold-out, so there is no validation file. Raise --holdout to get one."
    if manifest.short_benchmark_items:
        yield f"{manifest.short_benchmark_items:,} benchmark items have too few words to search for."
    if leading := sum(item.leading_tokens_left_out for item in manifest.inputs):
        yield f"Left out {leading:,} leading tokens, the fragments of documents that start outside the input."
    if count := manifest.skipped_records:
        yield f"Skipped {count:,} damaged records, which count as empty. `skipped` in manifest.json lists them:"
        yield from (f"  {record}" for record in manifest.skipped[:5])
    if others := built.passed_over:
        yield f"Passed over {len(others):,} files of other kinds, such as {others[0]}."


def _mean(name: str, means: dict[str, float | None]) -> str:
    return "null" if (mean := means[name]) is None else f"{mean:.1%}" if name == "junk" else f"{mean:,.2f}"


def _count(count: Count) -> str:
    return f"{count.documents:,} documents, {count.tokens:,} tokens"
