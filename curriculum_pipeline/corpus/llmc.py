"""llm.c's `.bin`: a header of 256 int32, then tokens, with an end of text before each document."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from curriculum_pipeline.corpus import limits
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import PIECE_BYTES, Batch, Piece, Reading, even_ranges
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.storage.files import mapped
from curriculum_pipeline.storage.places import Place
from curriculum_pipeline.tokenizer import Tokenizer

HEADER_BYTES = 1024
MOST_TOKENS = 2**31 - 1
BYTES_PER_TOKEN = 4.5
SEARCH_TOKENS = 1 << 14
KINDS: dict[np.dtype[Any], tuple[int, int]] = {np.dtype("<u2"): (20240520, 1), np.dtype("<u4"): (20240801, 7)}


def header(dtype: np.dtype[Any], tokens: int) -> bytes:
    return np.array([*KINDS[dtype], tokens], "<i4").tobytes().ljust(HEADER_BYTES, b"\0")


def open_tokens(path: Place) -> Array:
    """The file's tokens. On a disk they are mapped and not yet read."""
    with blame(path, "cannot read it", OSError):
        content = mapped(path)
    return np.frombuffer(content, describe(path, bytes(content[:12]), len(content))[0], offset=HEADER_BYTES)


def describe(path: Place, start: bytes, size: int) -> tuple[np.dtype[Any], int]:
    """The type and the count of a file's tokens, from its first bytes and its size."""
    if size < HEADER_BYTES:
        raise UserError(f"{path}: cut short: {size} bytes are less than the header of an llm.c file.")
    magic, version, count = np.frombuffer(start, "<i4", 3).tolist()
    dtype = next((dtype for dtype, kind in KINDS.items() if kind == (magic, version)), None)
    if dtype is None:
        raise UserError(
            f"{path}: its header has magic number {magic} and version {version}. "
            "An llm.c token file has 20240520 and 1, or 20240801 and 7."
        )
    if size != HEADER_BYTES + count * dtype.itemsize:
        held = (size - HEADER_BYTES) / dtype.itemsize
        raise UserError(f"{path}: cut short or damaged: its header promises {count:,} tokens and it holds {held:,.0f}.")
    return dtype, count


class _Input:
    """Reads only the tokens that are asked for."""

    def __init__(self, source: Source, tokenizer: Tokenizer) -> None:
        self._source, self._end_of_text = source, tokenizer.end_of_text
        self.dtype, self.count = _describe_input(source)
        if self.dtype != tokenizer.dtype:
            raise UserError(
                f"{source.path}: holds {8 * self.dtype.itemsize}-bit tokens, which {tokenizer.name} does not make. "
                "Name the tokenizer that made it with --input-tokenizer."
            )

    def span(self, start: int, stop: int) -> tuple[int, int]:
        return HEADER_BYTES + start * self.dtype.itemsize, HEADER_BYTES + min(stop, self.count) * self.dtype.itemsize

    def read(self, start: int, stop: int) -> Array:
        first, last = self.span(start, stop)
        with blame(self._source.path, "cannot read it", OSError, ValueError), self._source.open() as file:
            file.seek(first)
            return np.frombuffer(file.read(last - first), self.dtype, (last - first) // self.dtype.itemsize)

    def next_document(self, start: int, stop: int) -> int:
        for at in range(start, stop, SEARCH_TOKENS):
            if len(found := np.flatnonzero(self.read(at, min(at + SEARCH_TOKENS, stop)) == self._end_of_text)):
                return at + int(found[0])
        return stop


@lru_cache(maxsize=4096)
def _describe_input(source: Source) -> tuple[np.dtype[Any], int]:
    with blame(source.path, "cannot read it", OSError), source.open() as file:
        return describe(source.path, file.read(12), source.size)


def join(sources: list[Source], tokenizer: Tokenizer) -> tuple[list[Source], dict[Place, int]]:
    """Give each .bin the end of its last document, and count the leading tokens that belong to no document."""
    leads, has_document, by_number = {}, set(), {}
    files = {source.path: _Input(source, tokenizer) for source in sources if source.format == "llmc"}
    for path, file in files.items():
        leads[path] = file.next_document(0, file.count)
        if leads[path] < file.count:
            has_document.add(path)
        if numbered := re.fullmatch(r"(.*?)(\d+)", str(path.with_suffix("")), re.DOTALL):
            by_number[numbered[1], int(numbered[2])] = path
    tails = {}
    for (series, number), path in by_number.items():
        tail = b""
        while path in has_document and (following := by_number.get((series, number := number + 1))):
            room = _most_tokens() + 1 - len(tail) // tokenizer.dtype.itemsize
            tail += files[following].read(0, min(leads.pop(following), room)).tobytes()
            if following in has_document:
                break
        tails[path] = tail
    joined = [replace(source, tail=tails.get(source.path, b"")) for source in sources]
    return joined, {path: count for path, count in leads.items() if count}


def pieces(source: Source, reading: Reading) -> list[Piece]:
    file = _Input(source, reading.tokenizer)
    return [
        Piece(source, start, stop, int((stop - start) * BYTES_PER_TOKEN), span=file.span(start, stop + SEARCH_TOKENS))
        for start, stop in even_ranges(file.count, int(PIECE_BYTES / BYTES_PER_TOKEN))
    ]


def content(piece: Piece, reading: Reading) -> Iterator[bytes]:
    offset, tokens = _owned(piece, reading.tokenizer)
    yield f"{offset} {reading.tokenizer.digest} {reading.tokenizer.end_of_text}".encode()
    yield tokens.tobytes()


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    tokenizer = reading.tokenizer
    offset, tokens = _owned(piece, tokenizer)
    ordinary = tokens != tokenizer.end_of_text
    if len(starts := np.flatnonzero(~ordinary)):
        documents = Ragged(tokens[ordinary], np.append(starts, len(tokens)) - np.arange(len(starts) + 1))
        if problems := _problems(documents, offset + starts, tokenizer):
            documents = documents.take(np.arange(len(starts)), documents.lengths * problems.is_null().to_numpy(False))
        places = HEADER_BYTES + (offset + starts) * tokens.itemsize
        yield Batch(tokenizer.decode(documents), {}, places, documents, problems=problems)


def runs(source: Source, tokenizer: Tokenizer) -> Iterator[Array]:
    """The tokens of the file's documents, a few whole documents at a time."""
    return (_owned(piece, tokenizer)[1] for piece in pieces(source, Reading("", tokenizer)))


def _owned(piece: Piece, tokenizer: Tokenizer) -> tuple[int, Array]:
    """Where the piece's documents start, and their tokens."""
    file = _Input(piece.source, tokenizer)
    start = file.next_document(piece.start, piece.stop)
    end = min(file.count, piece.stop + _most_tokens() + 1)
    stop = file.next_document(piece.stop, end) if start < piece.stop else start
    tokens = file.read(start, stop)
    if start < stop == file.count:
        tokens = np.concatenate([tokens, np.frombuffer(piece.source.tail, file.dtype)])
    return start, tokens


def _most_tokens() -> int:
    return limits.DOCUMENT_BYTES // 4


def _problems(documents: Ragged, starts: Array, tokenizer: Tokenizer) -> pa.Array | None:
    found: dict[int, str] = {}
    if documents.values.max(initial=0) >= tokenizer.size:
        places = np.flatnonzero(documents.values >= tokenizer.size)
        rows, first = np.unique(np.searchsorted(documents.offsets, places, "right") - 1, return_index=True)
        for row, at in zip(rows.tolist(), places[first], strict=True):
            found[row] = (
                f"token {starts[row] + 1 + at - documents.offsets[row]:,}: {tokenizer.name} has no id "
                f"{documents.values[at]}. Name the tokenizer that made it with --input-tokenizer."
            )
    for row in np.flatnonzero(documents.lengths > _most_tokens()).tolist():
        found[row] = (
            f"token {starts[row]:,}: is over the limit of {_most_tokens():,} tokens for one document. "
            "Check --input-tokenizer and --end-of-text."
        )
    return pa.array(map(found.get, range(len(documents))), pa.string()) if found else None
