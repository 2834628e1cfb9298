"""Puts an explanation together from the files of an output."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.shards.explain import locating, reasons
from curriculum_pipeline.shards.explain.answer import Document, Explanation, ShardFacts
from curriculum_pipeline.shards.explain.locating import Found
from curriculum_pipeline.shards.lineage import Lineage, Runs
from curriculum_pipeline.shards.manifest import Manifest, Shard
from curriculum_pipeline.shards.reading import FAULTS, Reader, Stored
from curriculum_pipeline.shards.rows import Key, Row, rows_at, rows_named
from curriculum_pipeline.shards.vocabulary import NoTokenizer
from curriculum_pipeline.storage import Place

SAMPLE = 20
COPIED = ("doc_id", "source", "row", "byte_offset", "url", "dump", "split", "copies", "tokens")
NOT_SIGNALS = {*COPIED, "match", "overlap", "step", "difficulty", "bucket"}
FORMAT_1 = "This folder is in format 1, which has no URLs, dumps, chances, labels or runs. Building it again adds them."


def explain(
    folder: Place,
    shard: int | str | None = None,
    token: int | None = None,
    batch: int | None = None,
    doc: str | None = None,
    limit: int | None = None,
    tokenizer: Path | None = None,
) -> Explanation:
    if sum(value is not None for value in (shard, batch, doc)) != 1:
        raise UserError("Give one of --shard, --batch and --doc.")
    if token is not None and shard is None:
        raise UserError("--token is an offset in a shard. Give --shard too.")
    if limit is not None and limit < 0:
        raise UserError("--limit takes a count of documents, or 0 for all.")
    question = _Question(Reader(folder, Manifest.load(folder), tokenizer), limit)
    with blame(folder, "its tables are not as a build writes them. Run `curriculum verify`", *FAULTS):
        if shard is not None:
            return question.about_shard(locating.shard_named(question.manifest, shard), token)
        return question.about_document(str(doc)) if batch is None else question.about_batch(batch)


class _Question:
    def __init__(self, reader: Reader, limit: int | None) -> None:
        self.reader, self.folder, self.manifest, self.limit = reader, reader.folder, reader.manifest, limit
        self.notes = [FORMAT_1] * (self.manifest.format_version == 1)
        self.token: int | None = None  # In the joined stream.
        names = [shard.file for shard in self.manifest.shards]
        self.first_batches = dict(zip(names, locating.first_batches(self.manifest), strict=False))

    def about_shard(self, shard: Shard, token: int | None) -> Explanation:
        start, stop, subject = shard.start, shard.start + shard.tokens, shard.file
        if token is not None:
            if not 0 <= token < shard.tokens:
                raise UserError(f"--token {token:,}: {shard.file} has {shard.tokens:,} tokens, counted from 0.")
            start = self.token = shard.start + token
            stop, subject = start + 1, f"Token {token:,} of {shard.file}"
        found = locating.overlapping(self.reader, [shard] if shard.step is None else self.manifest.shards, start, stop)
        shown = locating.limited(found, SAMPLE if self.limit is None else self.limit, longest=False)
        return self._answer(subject, [shard], found, shown)

    def about_batch(self, batch: int) -> Explanation:
        manifest, (start, stop) = self.manifest, locating.batch_span(self.manifest, batch)
        shards = [shard for shard in manifest.shards if max(start, shard.start) < min(stop, shard.start + shard.tokens)]
        if manifest.shard_format == "megatron":
            self.notes.append("Megatron shuffles each phase, so the batch may hold any documents of this shard.")
            return self.about_shard(shards[0], None)
        if not manifest.kind.cut_at_batches:
            self.notes.append("The trainer packs its own batches from this format, so the batch's place is not exact.")
        found = locating.overlapping(self.reader, manifest.shards, start, stop)
        subject = f"Batch {batch:,}: {stop - start:,} tokens from token {start - shards[0].start:,} of {shards[0].file}"
        return self._answer(subject, shards, found, locating.limited(found, self.limit or 0, longest=True))

    def about_document(self, doc_id: str) -> Explanation:
        if not (rows := rows_named(self.folder, self.manifest, doc_id)):
            share = self.manifest.sampled_share
            cause = f"The build read only {share:.1%} of its input" if share < 1 else "scores/ lists the ids"
            raise UserError(f"{self.folder}: no document has the id {doc_id!r}. {cause}.")
        found = list(locating.appearances(self.reader, rows))
        shown = locating.limited(found, self.limit or 0, longest=False)
        unused = {key: row for key, row in rows.items() if not row["copies"] and row["split"] != "held_out"}
        absent = [self._document(key, row, why=reasons.why_not(row)) for key, row in unused.items()]
        return self._answer(f"Document {doc_id}", [item.shard for item in shown], found, shown, absent)

    def _answer(
        self,
        subject: str,
        shards: list[Shard],
        found: list[Found],
        shown: list[Found],
        absent: list[Document] | None = None,
    ) -> Explanation:
        manifest, runs = self.manifest, self.runs
        documents = [*self._documents(shown), *(absent or ())]
        steps, parts = {shard.step for shard in shards}, {document.part for document in documents}
        own = {
            "steps": {step: run for step, run in runs.steps.items() if step in steps},
            "parts": {part: run for part, run in runs.parts.items() if part in parts},
        }
        return Explanation(
            subject=subject,
            schedule=manifest.settings.schedule,
            signal=manifest.signal,
            seed=manifest.settings.seed,
            corpus_means=manifest.corpus_means,
            shards=list(map(self._facts, shards)),
            found=sum(len(item.rows) for item in found) + len(absent or ()),
            documents=documents[: self.limit or None],
            model=manifest.model.name,
            model_digest=manifest.model.digest,
            rubric=manifest.model.rubric,
            classifier=self.lineage.classifier if self.lineage else None,
            runs=runs.model_copy(update=own),
            notes=list(dict.fromkeys(self.notes)),
        )

    @cached_property
    def lineage(self) -> Lineage | None:
        try:
            return Lineage.load(self.folder, self.manifest.key) if self.manifest.format_version > 1 else None
        except UserError as error:
            self.notes.append(f"The labels and runs are not known. {error}")
            return None

    @cached_property
    def runs(self) -> Runs:
        return self.lineage.runs if self.lineage else Runs()

    def _facts(self, shard: Shard) -> ShardFacts:
        step = len(self.manifest.steps) - 1 if shard.step is None else shard.step  # Validation goes with the last.
        return ShardFacts(**dict(shard), first_batch=self.first_batches.get(shard.file), run=self.runs.steps.get(step))

    def _documents(self, shown: list[Found]) -> Iterator[Document]:
        entries = [[item.order.slice(row, 1).to_pylist()[0] for row in item.rows.tolist()] for item in shown]
        rows = rows_at(self.folder, self.manifest, [_key(entry) for own in entries for entry in own])
        for item, own in zip(shown, entries, strict=True):
            for entry, stored in zip(own, self._stored(item), strict=True):
                yield self._appearance(item.shard, entry, rows.get(_key(entry), {"split": "validation"}), stored)

    def _stored(self, item: Found) -> list[Stored] | list[None]:
        """The tables can tell much without the shard, which a copy of the folder may lack."""
        try:
            return list(self.reader.stored(*item))
        except UserError as error:
            self.notes.append(f"No text. {error}")
            return [None] * len(item.rows)

    def _appearance(self, shard: Shard, entry: Row, row: Row, stored: Stored | None) -> Document:
        trained = entry["step"] is not None
        reason = reasons.why(self.manifest, row, entry) if trained else reasons.why_not(row)
        document = self._document(_key(entry), row | {"tokens": entry["tokens"]}, reason)
        document.shard, document.offset, document.chance = shard.file, entry["offset"], entry.get("chance")
        if trained:
            step = self.manifest.steps[entry["step"]]
            document.step, document.curriculum_stage = step.step, step.curriculum_stage
            document.batch = locating.batch_at(self.manifest, self.first_batches[shard.file], shard, entry["offset"])
        if stored:
            document.intact = stored.intact
            if isinstance(stored.content, str):
                document.text = stored.content
            elif self._can_decode:
                document.text = self.reader.decode(tokens := stored.content.tolist())
                if self.token is not None:
                    before = self.token - shard.start - entry["offset"] - self.manifest.kind.cut_at_batches
                    document.character = len(self.reader.decode(tokens[: max(before, 0)]))
        return document

    @cached_property
    def _can_decode(self) -> bool:
        try:
            return bool(self.reader.definition)
        except NoTokenizer as error:
            self.notes.append(f"No text. {error}")
            return False

    def _document(self, key: Key, row: Row, why: str) -> Document:
        return Document(
            **{name: row[name] for name in COPIED if name in row},
            part=key[0],
            scores={name: value for name, value in row.items() if name not in NOT_SIGNALS},
            why=why,
            scoring_run=self.runs.parts.get(key[0]),
        )


def _key(entry: Row) -> Key:
    return entry["part"], entry["index"]
