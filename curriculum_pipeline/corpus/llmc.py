"""llm.c's `.bin`: a header of 256 int32, then tokens, with an end of text before each document."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import PIECE_BYTES, Batch, Piece, Reading, even_ranges
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.tokenizer import Tokenizer

HEADER_BYTES = 1024
MOST_TOKENS = 2**31 - 1
BYTES_PER_TOKEN = 4.5
KINDS: dict[np.dtype[Any], tuple[int, int]] = {np.dtype("<u2"): (20240520, 1), np.dtype("<u4"): (20240801, 7)}


def header(dtype: np.dtype[Any], tokens: int) -> bytes:
    return np.array([*KINDS[dtype], tokens], "<i4").tobytes().ljust(HEADER_BYTES, b"\0")


def open_tokens(path: Path) -> Array:
    """The file's tokens, mapped and not yet read."""
    with blame(path, "cannot read it", OSError):
        size = path.stat().st_size
        if size < HEADER_BYTES:
            raise UserError(f"{path}: cut short: {size} bytes are less than the header of an llm.c file.")
        raw = np.asarray(np.memmap(path, mode="r"))
    magic, version, count = raw[:12].view("<i4").tolist()
    dtype = next((dtype for dtype, kind in KINDS.items() if kind == (magic, version)), None)
    if dtype is None:
        raise UserError(
            f"{path}: its header has magic number {magic} and version {version}. "
            "An llm.c token file has 20240520 and 1, or 20240801 and 7."
        )
    if size != HEADER_BYTES + count * dtype.itemsize:
        held = (size - HEADER_BYTES) / dtype.itemsize
        raise UserError(f"{path}: cut short or damaged: its header promises {count:,} tokens and it holds {held:,.0f}.")
    return raw[HEADER_BYTES:].view(dtype)


def join(sources: list[Source], tokenizer: Tokenizer) -> tuple[list[Source], dict[Path, int]]:
    """Give each .bin the end of its last document, and count the leading tokens that belong to no document."""
    leads, has_document, by_number = {}, set(), {}
    for path in (source.path for source in sources if source.format == "llmc"):
        tokens = _open_input(path, tokenizer)
        leads[path] = _next_document(tokens, 0, tokenizer.end_of_text)
        if leads[path] < len(tokens):
            has_document.add(path)
        if numbered := re.fullmatch(r"(.*?)(\d+)", str(path.with_suffix("")), re.DOTALL):
            by_number[numbered[1], int(numbered[2])] = path
    tails = {}
    for (series, number), path in by_number.items():
        tail = b""
        while path in has_document and (following := by_number.get((series, number := number + 1))):
            tail += open_tokens(following)[: leads.pop(following)].astype(tokenizer.dtype).tobytes()
            if following in has_document:
                break
        tails[path] = tail
    joined = [replace(source, tail=tails.get(source.path, b"")) for source in sources]
    return joined, {path: count for path, count in leads.items() if count}


def pieces(source: Source, reading: Reading) -> list[Piece]:
    ranges = even_ranges(len(open_tokens(source.path)), int(PIECE_BYTES / BYTES_PER_TOKEN))
    return [Piece(source, start, stop, int((stop - start) * BYTES_PER_TOKEN)) for start, stop in ranges]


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
        yield Batch(tokenizer.decode(documents), None, HEADER_BYTES + (offset + starts) * tokens.itemsize, documents)


def runs(source: Source, tokenizer: Tokenizer) -> Iterator[Array]:
    """The tokens of the file's documents, a few whole documents at a time."""
    return (_owned(piece, tokenizer)[1] for piece in pieces(source, Reading("", tokenizer)))


def _open_input(path: Path, tokenizer: Tokenizer) -> Array:
    tokens = open_tokens(path)
    if tokens.dtype != tokenizer.dtype:
        raise UserError(
            f"{path}: holds {8 * tokens.itemsize}-bit tokens, which {tokenizer.name} does not make. "
            "Name the tokenizer that made it with --input-tokenizer."
        )
    return tokens


def _next_document(tokens: Array, start: int, end_of_text: int) -> int:
    for at in range(start, len(tokens), 1 << 14):
        if len(found := np.flatnonzero(tokens[at : at + (1 << 14)] == end_of_text)):
            return at + int(found[0])
    return len(tokens)


def _owned(piece: Piece, tokenizer: Tokenizer) -> tuple[int, Array]:
    """Where the piece's documents start, and their tokens."""
    whole = open_tokens(piece.source.path)
    start = _next_document(whole[: piece.stop], piece.start, tokenizer.end_of_text)
    stop = _next_document(whole, piece.stop, tokenizer.end_of_text) if start < piece.stop else start
    tokens = whole[start:stop]
    if start < stop == len(whole):
        tokens = np.concatenate([tokens, np.frombuffer(piece.source.tail, whole.dtype)])
    if tokens.max(initial=0) >= tokenizer.size:
        at = int(np.argmax(tokens >= tokenizer.size))
        raise UserError(
            f"{piece.source.path}, token {start + at:,}: {tokenizer.name} has no id {tokens[at]}. "
            "Name the tokenizer that made it with --input-tokenizer."
        )
    return start, tokens
