"""Whether a folder holds what its manifest says, and keeps the schedule's promises."""

import fnmatch
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.corpus.holdout import Side
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.schedule import promises
from curriculum_pipeline.shards.manifest import File, Manifest, Shard, sha256
from curriculum_pipeline.shards.tables import numbers, read_columns, table_file
from curriculum_pipeline.shards.verify_documents import whole_document_problems
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import children
from curriculum_pipeline.workers import Workers


@dataclass(frozen=True)
class Verification:
    manifest: Manifest
    problems: list[str]
    verdicts: list[promises.Verdict]  # Empty if the files are damaged.

    @property
    def passed(self) -> bool:
        return not self.problems


def verify_folder(folder: Place) -> Verification:
    """Re-read a build. It needs nothing but the folder."""
    manifest = Manifest.load(folder)
    listed, kind = {shard.file for shard in manifest.every_shard}, manifest.kind
    # nanochat and Nanotron take every file of their kind in a folder.
    glob = f"*{kind.suffix}" if kind.name in ("parquet", "nanotron") else kind.train_glob
    strays = [path for path in children(folder) if fnmatch.fnmatch(path.name, glob) and path.name not in listed]
    problems = [f"{path}: is not in the manifest, but the trainer's glob finds it." for path in strays]
    problems += damaged_files(folder, manifest)
    if problems:
        return Verification(manifest, problems, [])
    with blame(
        folder, "the tables of documents are not as a build writes them", pa.ArrowException, LookupError, ValueError
    ):
        if kind.cut_at_batches:
            problems += _cut_problems(folder, manifest)
            problems += _stream_problems(folder, manifest, manifest.shards)
            problems += _stream_problems(folder, manifest, manifest.every_shard[len(manifest.shards) :])
        else:
            problems += whole_document_problems(folder, manifest)
        verdicts = check_promises(folder, manifest, Workers())
    return Verification(manifest, problems + broken(folder, manifest, verdicts), verdicts)


def damaged_files(folder: Place, manifest: Manifest) -> list[str]:
    def problem(entry: File) -> str | None:
        path = folder / entry.file
        try:
            return None if sha256(path) == entry.sha256 else f"{path}: damaged: its checksum is not the manifest's."
        except OSError as error:
            return f"{path}: {'missing' if isinstance(error, FileNotFoundError) else error.strerror}."

    return list(filter(None, Workers().in_threads(problem, manifest.files)))


def check_promises(folder: Place, manifest: Manifest, workers: Workers) -> list[promises.Verdict]:
    def listed(number: int) -> promises.Listed:
        with pq.ParquetFile(table_file(folder / manifest.scores[number].file), read_dictionary=["split"]) as file:
            table = file.read(["bucket", "tokens", "copies", "split"], use_threads=False)
        rows = np.flatnonzero(pc.equal(table["split"], Side.train.name).to_numpy())
        buckets, tokens, copies = (column[rows] for column in numbers(table).values())
        return promises.Listed(number << 32 | rows, buckets, tokens + 1, copies)

    def seen(shard: Shard) -> promises.Seen:
        order = numbers(read_columns(folder / shard.order.file))
        identities = order["part"].astype(np.int64) << 32 | order["index"]
        return promises.Seen(identities, order["bucket"], order["tokens"] + 1, order["step"], order["difficulty"])

    corpus, run = workers.in_threads(listed, range(len(manifest.scores))), workers.in_threads(seen, manifest.shards)
    return promises.check(corpus, run, manifest.layout, manifest.settings)


def broken(folder: Place, manifest: Manifest, verdicts: list[promises.Verdict]) -> list[str]:
    def place(step: int | None) -> Place:
        return folder if step is None else folder / manifest.shards[step * manifest.layout.shards_per_step].file

    failed = [verdict for verdict in verdicts if not verdict.passed]
    return [f"{place(verdict.step)}: breaks the promise `{verdict.promise}`: {verdict.detail}." for verdict in failed]


def _cut_problems(folder: Place, manifest: Manifest) -> Iterator[str]:
    start = 0
    for shard in manifest.shards:
        batches, rest = divmod(shard.tokens - 1, manifest.batch_tokens)
        if batches < 1 or (rest and shard is not manifest.shards[-1]):
            yield f"{folder / shard.file}: is not a whole number of batches plus one token."
        elif (shard.start, shard.batches) != (start, batches):
            yield f"{folder / shard.file}: the manifest misstates its place in the stream or its batches."
        start += shard.tokens
    if (start, sum(shard.batches for shard in manifest.shards)) != (manifest.tokens, manifest.batches):
        yield f"{folder}: the manifest's totals are not the sums of its shards."


def _stream_problems(folder: Place, manifest: Manifest, shards: list[Shard]) -> Iterator[str]:
    """Hold each document to the checksum that it got when it was tokenized."""
    # The document that runs on from the last shard: its hash so far, the tokens still to come, and its checksum.
    running, owed, expected = xxhash.xxh3_64(), 0, xxhash.xxh3_64_intdigest(b"")
    begun = ""
    for shard in shards:
        path, order = folder / shard.file, numbers(read_columns(folder / shard.order.file))
        try:
            tokens = llmc.open_tokens(path)
        except UserError as error:
            yield str(error)
            return
        starts = np.flatnonzero(tokens == manifest.tokenizer.end_of_text)
        stops = starts + 1 + order["tokens"] if len(starts) == len(order["tokens"]) else starts[:0]
        if (
            (tokens.dtype.name, len(tokens), len(starts)) != (manifest.tokenizer.dtype, shard.tokens, shard.documents)
            or not np.array_equal(starts, order["offset"])
            or not np.array_equal(np.append(owed, stops).clip(max=len(tokens)), np.append(starts, len(tokens)))
        ):
            yield f"{path}: its documents do not start and end where the manifest and {shard.order.file} say."
            return
        running.update(tokens[:owed].data)
        owed -= len(tokens)
        if owed <= 0 and running.intdigest() != expected:
            yield f"{begun}: this document, which ends in {shard.file}, is not the one that was tokenized."
        wrong = []
        for start, stop, expected in zip(starts.tolist(), stops.tolist(), order["checksum"].tolist(), strict=True):
            running, owed = xxhash.xxh3_64(tokens[start + 1 : stop].data), stop - len(tokens)
            if owed <= 0 and running.intdigest() != expected:
                wrong.append(start)
        if len(starts):
            begun = f"{path}, token {starts[-1]:,}"
        if wrong:
            yield f"{path}, token {wrong[0]:,}: this document is not the one that was tokenized."
    if owed:
        yield f"{folder / shards[-1].file}: ends inside a document."
