"""Whether a folder holds what its manifest says, and keeps the schedule's promises."""

import fnmatch
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from curriculum_pipeline.corpus.holdout import Side
from curriculum_pipeline.errors import blame
from curriculum_pipeline.schedule import promises
from curriculum_pipeline.shards.manifest import File, Manifest, Shard, sha256
from curriculum_pipeline.shards.tables import numbers, read_columns, table_file
from curriculum_pipeline.shards.verify_documents import whole_document_problems
from curriculum_pipeline.shards.verify_stream import stream_problems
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
            problems += stream_problems(folder, manifest)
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
