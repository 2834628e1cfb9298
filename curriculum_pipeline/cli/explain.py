"""`curriculum explain`."""

import argparse
import json
import os
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from curriculum_pipeline import api

if TYPE_CHECKING:
    from curriculum_pipeline.shards.explain.answer import Document, Explanation, Signals

SHOWN, EXCERPT, LONE_EXCERPT, WIDTH = 20, 300, 2000, 120
MARK = "<<HERE>>"


def add_explain_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="The output folder of a build, or a copy of it.")
    parser.add_argument("--shard", metavar="N", help="A shard: its number from 0, its file name, or `val`.")
    parser.add_argument("--token", metavar="OFFSET", type=int, help="With --shard: the document at this token.")
    parser.add_argument("--batch", metavar="N", type=int, help="The documents of this batch of the run, from 0.")
    parser.add_argument("--doc", metavar="ID", help="Where the document with this id went, and why.")
    parser.add_argument(
        "--limit",
        metavar="N",
        type=int,
        help=f"Show so many documents: a batch's longest, or a spread over a shard. 0 is all. Default: {SHOWN}, "
        "or with --json all of a batch.",
    )
    parser.add_argument("--tokenizer", metavar="FILE", type=Path, help="The tokenizer.json, if the folder lacks it.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object, with whole texts.")


def explain(arguments: argparse.Namespace) -> None:
    """Show the documents in a shard or a batch and why they are there, or where a document went."""
    asked = {name: getattr(arguments, name) for name in ("shard", "token", "batch", "doc", "limit", "tokenizer")}
    if asked["limit"] is None and not arguments.json:
        asked["limit"] = SHOWN
    answer = api.explain(arguments.folder, **asked)
    # Python's own JSON escapes all but printable ASCII.
    lines = [json.dumps(json.loads(answer.model_dump_json()), indent=1)] if arguments.json else _report(answer)
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # As with `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def plain(text: str) -> str:
    """With escapes for whatever could move the cursor, start a line or turn the direction of the text."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _report(answer: "Explanation") -> Iterator[str]:
    yield plain(answer.subject)
    for shard in answer.shards:
        role = "validation" if shard.step is None else f"step {shard.step}, {shard.curriculum_stage}"
        size = f"{shard.tokens:,} tokens, {shard.documents:,} documents"
        batches = f", from batch {shard.first_batch:,}" if shard.first_batch is not None else ""
        yield _field("shard", f"{shard.file}: {role}, {size}{batches}")
        yield _field("means", _signals(shard.mean_signals))
        if shard.run:
            yield _field("run", shard.run)
    yield _field("corpus", _signals(answer.corpus_means))
    for document in answer.documents:
        yield ""
        yield from _document(document, LONE_EXCERPT if answer.found == 1 else EXCERPT)
    if len(answer.documents) < answer.found:
        yield f"\nThese are {len(answer.documents):,} of {answer.found:,} documents. --limit 0 shows all."
    yield "\nBehind it"
    yield from (_field(name, value) for name, value in _lineage(answer) if value)
    yield from (f"\nNote: {plain(note)}" for note in answer.notes)


def _document(document: "Document", room: int) -> Iterator[str]:
    yield plain(document.doc_id or "(no id)")
    place = f"row {document.row:,}" if document.row is not None else f"byte {document.byte_offset or 0:,}"
    where = [
        f"{document.tokens:,} tokens",
        document.shard and f"from token {document.offset:,} of {document.shard}",
        document.batch is not None and f"batch {document.batch:,}",
        document.step is not None and f"step {document.step} ({document.curriculum_stage})",
        document.copies > 1 and f"one of {document.copies:,} copies",
    ]
    fields = {
        "DAMAGED": document.intact is False and "The shard does not hold what was built. Run `curriculum verify`.",
        "place": ", ".join(fact for fact in where if fact),
        "source": document.source and f"{document.source}, {place}",
        "url": document.url,
        "dump": document.dump,
        "scores": _signals(document.scores),
        "run": document.scoring_run,
        "why": document.why,
        "text": document.text and _excerpt(document.text, room, document.character),
    }
    yield from (_field(name, value) for name, value in fields.items() if value)


def _lineage(answer: "Explanation") -> Iterator[tuple[str, str | None]]:
    yield "schedule", f"{answer.schedule}, by {answer.signal}, with seed {answer.seed}"
    yield "model", f"{answer.model}, digest {answer.model_digest}"
    yield "rubric", _excerpt(f"{answer.rubric.name}: {answer.rubric.instructions}", EXCERPT)
    if classifier := answer.classifier:
        labels = classifier.labels
        facts = [
            labels.documents and f"{labels.documents:,} documents",
            *(f"{count:,} from {source}" for source, count in labels.sources.items()),
            classifier.origin == "bundled" and "model-labelled",
            labels.teacher and f"teacher {labels.teacher}",
            labels.corrected and f"{labels.corrected:,} corrected",
            labels.labeler and f"labeler {labels.labeler}",
            labels.folder and f"kept in {labels.folder}",
        ]
        yield "prompt", classifier.prompt and _excerpt(classifier.prompt, EXCERPT)
        yield "labels", ", ".join(str(fact) for fact in facts if fact)
    runs = {"schedule": answer.runs.schedule, "publish": answer.runs.publish}
    yield "runs", ", ".join(f"{name} {run}" for name, run in runs.items() if run)


def _excerpt(text: str, room: int, at: int | None = None) -> str:
    start = max((at or 0) - room // 2, 0)
    shown = text[:room] if at is None else f"{text[start:at]}{MARK}{text[at : start + room]}"
    return f"{'...' * (start > 0)}{shown}{'...' * (start + room < len(text))}"


def _signals(signals: "Signals") -> str:
    return ", ".join(f"{name} {value:,.2f}" for name, value in signals.items() if value is not None)


def _field(name: str, value: str) -> str:
    """Paths and URLs stay on one line, to be copied."""
    lines = textwrap.wrap(plain(value), WIDTH - 12, break_on_hyphens=False, break_long_words=name == "text")
    return f"  {name:<10}" + f"\n{'':12}".join(lines)
