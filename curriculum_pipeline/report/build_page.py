"""What a build's report says, and in what order."""

from collections.abc import Iterator, Sequence

import numpy as np

from curriculum_pipeline.report import plots
from curriculum_pipeline.report.facts import Example, Findings
from curriculum_pipeline.report.page import Block, Group, Headline, Page, Quote, Row, Section, Table, Text
from curriculum_pipeline.report.wording import SCHEDULES, SIDES, counted, heading, percent, rounded, value
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.shards.tables import score_column

LISTED_FILES = 10


def build_page(found: Findings) -> Page:
    manifest = found.manifest
    sections = {
        "Through the run": _run,
        "What the model reads": _moments,
        "Signals": _signals,
        "Sources": _sources,
        "Held out and removed": _left_out,
        "Checks and settings": _checks,
    }
    return Page(
        "Curriculum report",
        f"{rounded(manifest.tokens)} tokens in {counted(len(manifest.shards), 'shard')}, "
        f"on the {manifest.settings.schedule} schedule, by {manifest.signal}.",
        list(_headlines(found)),
        [Section(title, list(blocks(found))) for title, blocks in sections.items()],
        f"Made by curriculum-pipeline, for build {manifest.key}. The examples are the corpus's own text.",
    )


def _measured(manifest: Manifest) -> list[str]:
    return [name for name, mean in manifest.corpus_means.items() if mean is not None]


def _headlines(found: Findings) -> Iterator[Headline]:
    manifest = found.manifest
    batches = f"in batches of {manifest.batch_tokens:,}"
    yield Headline(rounded(manifest.tokens), "Tokens", batches)
    documents = sum(step.documents for step in manifest.steps)
    repeats = f", {manifest.repeats.documents:,} of them repeats" * bool(manifest.repeats.documents)
    yield Headline(rounded(documents), "Documents", f"in {counted(len(manifest.steps), 'step')}{repeats}")
    for at, name in enumerate(_measured(manifest)):
        if not at or name == "junk":
            first, corpus = (
                value(name, each[name]) for each in (manifest.steps[0].mean_signals, manifest.corpus_means)
            )
            yield Headline(first, heading(name), f"in the first step, against {corpus} in the corpus")
    removed = sum(count.documents for side, count in manifest.corpus.items() if side not in ("train", "held_out"))
    held_out = manifest.corpus["held_out"].documents
    yield Headline(rounded(removed), "Removed", f"documents, and {held_out:,} held out for validation")
    if verdicts := found.verdicts:
        kept = sum(verdict.passed for verdict in verdicts)
        yield Headline(f"{kept} of {len(verdicts)}", "Checks passed", "of the order against its plan")


def _run(found: Findings) -> Iterator[Block]:
    manifest, names = found.manifest, _measured(found.manifest)
    shuffle = manifest.settings.schedule == "anneal" and len(manifest.stages) == 1
    yield Text(SCHEDULES["random" if shuffle else manifest.settings.schedule])
    for name, share in manifest.null_shares.items():
        if name != "junk" and share >= 0.001:
            yield Text(f"{name} is null for {percent(share)} of the tokens, which count as hardest.", "warning")
    curves: list[Block] = [plots.by_step(manifest, name, found.easy_ends.get(name)) for name in names]
    curves.append(plots.planned_mix(manifest, found.planned_mix, found.ranked))
    yield from (Row(curves[at : at + 2]) for at in range(0, len(curves), 2))
    rows = [
        [
            stage.curriculum_stage,
            "–".join(map(str, sorted({stage.first_step, stage.last_step}))),
            f"{stage.documents:,}",
        ]
        + [value(name, stage.mean_signals[name]) for name in names]
        for stage in manifest.stages[: plots.SHADED_STAGES]
    ]
    corpus = [value(name, manifest.corpus_means[name]) for name in names]
    caption = f"The first {len(rows)} of {len(manifest.stages):,} stages." * (len(rows) < len(manifest.stages))
    rows.append(["corpus", "", f"{manifest.corpus['train'].documents:,}", *corpus])
    table = Table(["stage", "steps", "docs", *names], rows, "Means by stage", caption)
    yield Row([plots.tokens_by_stage(manifest), table])


def _moments(found: Findings) -> Iterator[Block]:
    yield Text("Real documents from the easy, the middling and the hard third of each of these shards.", "note")
    for moment, shard, examples in found.moments:
        yield Group(f"{moment}: {shard.file} ({shard.curriculum_stage})", [_quotes(examples)])


def _signals(found: Findings) -> Iterator[Block]:
    signals = {name: values for name, values in found.signals.items() if np.isfinite(values).any()}
    yield Text(
        f"Shares of the training corpus's tokens. The outer bars include all that lies beyond. {found.basis}", "note"
    )
    spread = [plots.distribution(name, each, found.tokens, found.easy_ends.get(name)) for name, each in signals.items()]
    yield Row(spread, 300)
    if absent := [name for name in found.signals if name not in signals]:
        yield Text(f"No document here has a value for {', '.join(absent)}.", "note")
    if len(signals) > 1 and len(found.tokens) > 2:
        yield plots.correlations(signals, found.tokens)


def _sources(found: Findings) -> Iterator[Block]:
    groups = {"Top dumps": found.dumps, "Top sites": found.sites}
    if bars := [plots.portions(title, items) for title, items in groups.items() if items]:
        yield Text(f"Shares of the training corpus's tokens, counting those with no dump or URL. {found.basis}", "note")
        yield Row(bars)
    else:
        yield Text("No dump or site stands out, or the corpus has no dump or url column.", "note")
    files = sorted(found.manifest.inputs, key=lambda item: -item.documents_read)
    rows = [[item.path, item.role, f"{item.documents_read:,}"] for item in files[:LISTED_FILES]]
    caption = f"The largest {len(rows)} of {len(files):,}. The manifest lists them all." * (len(rows) < len(files))
    yield Table(["file", "role", "documents read"], rows, "Input files", caption, labels=2)


def _left_out(found: Findings) -> Iterator[Block]:
    manifest = found.manifest
    counts = {SIDES.get(side, side): count for side, count in manifest.corpus.items() if count.documents}
    total = sum(count.tokens for count in counts.values())
    counts |= {"Of those kept, never drawn into the run": manifest.misses} if manifest.misses.documents else {}
    rows = [
        [name, f"{count.documents:,}", rounded(count.tokens), percent(count.tokens / total)]
        for name, count in counts.items()
    ]
    notes = [f"A seeded {percent(manifest.sampled_share)} of the input was read."] * (manifest.sampled_share < 1)
    if manifest.validation and any(item.role == "validation" for item in manifest.inputs):
        notes.append(f"Validation is on {counted(manifest.validation.documents, 'document')} from files of its own.")
    yield Table(["", "documents", "tokens", "share"], rows, "What became of the documents read", " ".join(notes))
    for side, examples in found.left_out.items():
        yield Group(f"{SIDES.get(side, side)}: {counted(len(examples), 'example')}", [_quotes(examples)], folded=True)


def _checks(found: Findings) -> Iterator[Block]:
    manifest = found.manifest
    if rows := [[item.promise, "passed" if item.passed else "failed", item.detail] for item in found.verdicts]:
        yield Table(["promise", "result", "closest finding"], rows, "The schedule's promises", labels=3)
    rubric = manifest.model.rubric
    settings = {
        "model": f"{manifest.model.name}: {score_column(rubric)} from {rubric.low} to {rubric.high}",
        "model digest": manifest.model.digest,
        "tokenizer": manifest.tokenizer.name,
    } | manifest.settings.model_dump(exclude_none=True)
    rows = [[name, str(setting)] for name, setting in settings.items() if setting is not False]
    yield Group("Settings", [Table([], rows, labels=2)], folded=True)
    yield Group(f"What the model's {rubric.name} means", [Quote(rubric.instructions, "Its rubric")], folded=True)


def _quotes(examples: Sequence[Example]) -> Row:
    def quote(example: Example) -> Quote:
        tags = [f"{name} {value(name, score)}" for name, score in example.scores.items()]
        lines = [example.url, example.doc_id, example.match and f"repeats {example.match}"]
        return Quote(example.excerpt, "\n".join(filter(None, lines)), [*tags, counted(example.tokens, "token")])

    return Row(list(map(quote, examples)), 280)
