"""The lines of a sidecar that belong to given files."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from curriculum_pipeline.corpus import limits, streams
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Array

VERSION = 1
BLOCK_BYTES = 1 << 22
# A score is read as it is written, in decimal, so that a threshold copied from the file keeps that document.
SCHEMA = {"score": pl.Float64, "tokens": pl.Int64, "row": pl.Int64, "source_digest": pl.String}
AGAIN = "Run `curriculum score` on this input again"


class Scores(NamedTuple):
    """Of one file's documents, in order."""

    scores: Array  # NaN for an empty document.
    tokens: Array


def read_scores(path: Path, sources: Sequence[Source]) -> list[Scores]:
    digests = [source.digest() for source in sources]
    found: dict[object, list[pl.DataFrame]] = {digest: [] for digest in digests}
    for frame in _frames(path):
        for (digest,), rows in frame.partition_by("source_digest", as_dict=True, include_key=False).items():
            if digest in found:
                found[digest].append(rows)
    return [_of_one_file(path, source, found[digest]) for source, digest in zip(sources, digests, strict=True)]


def _frames(path: Path) -> Iterator[pl.DataFrame]:
    if not path.is_file():
        raise UserError(f"{path}: no such file of scores. `curriculum score` makes one.")
    problem = "damaged, or not a file that `curriculum score` wrote"
    with streams.opened(path) as stream, blame(path, problem, ValueError, pl.exceptions.PolarsError):
        while block := stream.read(BLOCK_BYTES) + stream.readline(limits.DOCUMENT_BYTES):
            frame = pl.read_ndjson(io.BytesIO(block), schema=SCHEMA | {"format_version": pl.Int64})
            for name in ("format_version", "source_digest", "row", "tokens"):
                if frame[name].null_count():
                    raise ValueError(f"a line has no `{name}`")
            if not frame["tokens"].is_between(0, 2**32).all():
                raise ValueError("a line has an impossible number of `tokens`")
            if other := set(frame["format_version"].unique()) - {VERSION}:
                raise UserError(f"{path}: has format {max(other)}, and this is {VERSION}. {AGAIN}.")
            yield frame.drop("format_version")


def _of_one_file(path: Path, source: Source, frames: list[pl.DataFrame]) -> Scores:
    if not frames and not source.size:
        return Scores(np.zeros(0), np.zeros(0, np.int64))
    if not frames:
        chain = " A .bin file needs the files that were scored after it." * (source.format == "llmc")
        raise UserError(f"{path}: holds the scores of other input, not of {source.path} as it is now. {AGAIN}.{chain}")
    frame = pl.concat(frames)
    rows = frame["row"].to_numpy()
    count = int(rows.max()) + 1
    # Equal files in one corpus have the same digest, and the same scores.
    if count < 1 or len(rows) % count or (rows.reshape(-1, count) != np.arange(count)).any():
        raise UserError(f"{path}: its lines for {source.path} are not all there, or not in order. {AGAIN}.")
    return Scores(frame["score"].to_numpy()[:count], frame["tokens"].to_numpy()[:count])
