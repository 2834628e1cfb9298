"""A part's documents, grouped by slot, so that any run of slots is one range of bytes.

The file is an index with an entry for each slot, and then a block for each slot: its records and its tokens. The last
slot's block comes first. Shards are written from the first slot on, so the file can be cut short as they are, and the
disk never holds both the grouped copy and the whole output.
"""

import itertools
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, Self

import numpy as np
import xxhash

from curriculum_pipeline.ragged import Array, Ragged, copy_runs, offsets_of, runs_of
from curriculum_pipeline.storage import Place, atomic, home
from curriculum_pipeline.storage.files import read_range
from curriculum_pipeline.storage.sealed import Damaged

SIGNALS = ("score", "junk", "flesch_reading_ease", "mtld", "compression_ratio", "code_om")
# One appearance of a document. `length` is its tokens in the stream, with its end of text. `size` values are stored
# for it from the byte `start` on, and `checksum` is theirs. `chance` is that which the plan gave it of its step.
RECORD = np.dtype(
    [("key", "<u8"), ("checksum", "<u8"), ("start", "<i8"), ("length", "<i8"), ("difficulty", "<f8")]
    + [(name, "<i4") for name in ("size", "part", "index", "slot", "bucket")]
    + [(name, "<f4") for name in ("chance", *SIGNALS)]
)
ENTRY = np.dtype([("start", "<i8"), ("records_stop", "<i8"), ("stop", "<i8"), ("checksum", "<u8")])
RUN_TOKENS = 1 << 18  # A run this small is still in the CPU's cache when it is written.
FETCH_BYTES = 1 << 26


def grouped_path(folder: Place, part: int) -> Place:
    return folder / "grouped" / f"{part}.slots"


def names_folder(folder: Place) -> Place:
    """For a format that holds text, each document's id, URL and dump are grouped in the same way."""
    return folder / "names"


def write_grouped(path: Place, records: Array, tokens: Ragged, slots: int) -> None:
    """`records` are in the order of the stream, and `tokens` are all of the part's."""
    bounds, index = np.searchsorted(records["slot"], np.arange(slots + 1)).tolist(), np.zeros(slots, ENTRY)
    with atomic(path) as draft, draft.open("wb") as file:
        at = file.seek(index.nbytes)
        for slot in reversed(range(slots)):
            block = records[bounds[slot] : bounds[slot + 1]]
            rows, lengths = block["index"], block["size"].astype(np.int64)
            starts = at + block.nbytes + offsets_of(lengths) * tokens.values.itemsize
            block["start"] = starts[:-1]
            content = block.view(np.uint8).data
            index[slot] = at, starts[0], starts[-1], xxhash.xxh3_64_intdigest(content, slot)
            file.write(content)
            for run in runs_of(lengths, RUN_TOKENS):
                file.write(tokens.take(rows[run], lengths[run]).values.data)
            at = int(starts[-1])
        file.seek(0)
        file.write(index.tobytes())


def release(folder: Place, parts: int, slot: int) -> None:
    """Free the disk that the slots before this one take."""
    for part in range(parts):
        if isinstance(path := grouped_path(folder, part), Path):
            with suppress(FileNotFoundError, ValueError):
                entry = np.frombuffer(read_range(path, slot * ENTRY.itemsize, (slot + 1) * ENTRY.itemsize), ENTRY, 1)
                if 0 <= entry["stop"][0] < path.stat().st_size:
                    os.truncate(path, entry["stop"][0])


class Grouped:
    """Reads a run of slots from every part. A remote part takes two requests, and waits in a local file."""

    def __init__(self, folder: Place, parts: int, slots: range, dtype: np.dtype[Any]) -> None:
        self._folder, self._parts, self._dtype = folder, parts, dtype
        self._spill: BinaryIO | None = None
        self._windows: list[list[tuple[int, int]]] = []  # For each part: a start in its file, and in the spill.
        if not isinstance(folder, Path):
            self._fetch(slots)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._spill:
            self._spill.close()

    def records(self, slots: range) -> Array:
        """By part, then by slot, then in the order of the stream."""
        blocks = []
        for part in range(self._parts):
            index = np.frombuffer(self._read(part, slots.start * ENTRY.itemsize, slots.stop * ENTRY.itemsize), ENTRY)
            for slot, (start, stop, _, checksum) in zip(slots, index.tolist(), strict=True):
                blocks.append(self._read(part, start, stop))
                if xxhash.xxh3_64_intdigest(blocks[-1], slot) != checksum:
                    raise self._damaged(part)
        return np.frombuffer(b"".join(blocks), RECORD)

    def documents(self, records: Array) -> Iterator[tuple[slice, Ragged]]:
        """The tokens of some of what `records` gave, each held to the checksum that it got when it was tokenized."""
        lengths, starts, parts = records["size"].astype(np.int64), records["start"], records["part"]
        stops = starts + lengths * self._dtype.itemsize
        breaks = np.flatnonzero((starts[1:] != stops[:-1]) | (parts[1:] != parts[:-1])) + 1
        for first, last in itertools.pairwise([0, *breaks.tolist(), len(records)] if len(records) else []):
            content = self._read(int(parts[first]), int(starts[first]), int(stops[last - 1]))
            tokens = Ragged(np.frombuffer(content, self._dtype), offsets_of(lengths[first:last]))
            if (tokens.hashes() != records["checksum"][first:last]).any():
                raise self._damaged(parts[first])
            yield slice(first, last), tokens

    def in_order(self, records: Array, order: Array) -> Ragged:
        """All that `documents` gives, rearranged."""
        offsets, places = offsets_of(records["size"][order]), np.empty(len(records), np.int64)
        places[order] = offsets[:-1]
        values = np.empty(offsets[-1], self._dtype)
        for rows, source in self.documents(records):
            copy_runs(values, places[rows], source.values, source.offsets[:-1], source.lengths)
        return Ragged(values, offsets)

    def _read(self, part: int, start: int, stop: int) -> bytes:
        content = b""
        with suppress(FileNotFoundError, MemoryError, OverflowError, ValueError):
            if 0 <= start < stop and self._spill:
                own, spilled = max(window for window in self._windows[part] if window[0] <= start)
                content = os.pread(self._spill.fileno(), stop - start, spilled + start - own)
            elif 0 <= start < stop:
                content = read_range(grouped_path(self._folder, part), start, stop)
        if len(content) != stop - start:
            raise self._damaged(part)
        return content

    def _fetch(self, slots: range) -> None:
        home().mkdir(parents=True, exist_ok=True)
        spill = self._spill = TemporaryFile(dir=home(), buffering=0)  # noqa: SIM115
        mutex, size = threading.Lock(), 0

        def keep(start: int, length: int) -> tuple[int, int]:
            nonlocal size
            with mutex:
                size += length
                return start, size - length

        def copy(part: int) -> list[tuple[int, int]]:
            path, start = grouped_path(self._folder, part), slots.start * ENTRY.itemsize
            try:
                index = np.frombuffer(read_range(path, start, slots.stop * ENTRY.itemsize), ENTRY, len(slots))
                low, high = int(index["start"][-1]), int(index["stop"][0])
                if not slots.stop * ENTRY.itemsize <= low <= high < 1 << 40:
                    raise ValueError
                windows = [keep(start, index.nbytes), keep(low, high - low)]
                os.pwrite(spill.fileno(), index.tobytes(), windows[0][1])
                for at in range(low, high, FETCH_BYTES):
                    content = read_range(path, at, min(at + FETCH_BYTES, high))
                    os.pwrite(spill.fileno(), content, windows[1][1] + at - low)
            except (FileNotFoundError, ValueError) as error:
                raise self._damaged(part) from error
            return windows

        with ThreadPoolExecutor(8) as threads:
            self._windows = list(threads.map(copy, range(self._parts)))

    def _damaged(self, part: int) -> Damaged:
        path = grouped_path(self._folder, part)
        return Damaged(f"{path}: this working file was missing or damaged. Run the whole build again to remake it.")
