"""A remote file that reads like a local one, in few requests."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from curriculum_pipeline.storage.places import Remote, Status

LEAST_AHEAD, MOST_AHEAD = 1 << 16, 1 << 25
GAP = 1 << 20  # Fetching so many unwanted bytes takes about as long as one more request.
MOST_HELD = 1 << 28


class Block(NamedTuple):
    start: int
    content: bytes


_held: dict[Remote, tuple[Status, list[Block]]] = {}


@contextmanager
def holding(path: Remote, status: Status, spans: Iterable[tuple[int, int]]) -> Iterator[None]:
    """Fetch these bytes, neighbours in one request, and answer reads of them from memory meanwhile."""
    joined: list[tuple[int, int]] = []
    for start, stop in sorted(spans):
        if joined and start <= joined[-1][1] + GAP:
            start, stop = joined[-1][0], max(stop, joined.pop()[1])
        joined.append((start, min(stop, status.size)))
    taken = sum(len(block.content) for _, blocks in list(_held.values()) for block in blocks)
    wanted = [span for span in joined if span[0] < span[1]]
    if taken + sum(stop - start for start, stop in wanted) > MOST_HELD:
        wanted = []
    _held[path] = status, [Block(span[0], path.service.read(path, span, status.version)) for span in wanted]
    try:
        yield
    finally:
        _held.pop(path, None)


class RemoteFile(io.RawIOBase):
    """It reads further ahead for as long as it is read onward."""

    def __init__(self, path: Remote, status: Status | None = None) -> None:
        if not (status := status or (_held[path][0] if path in _held else path.service.status(path))):
            raise path.missing()
        self._path, self._status = path, status
        self._at, self._ahead, self._last = 0, LEAST_AHEAD, Block(0, b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._status.size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        content = self.read(len(target := memoryview(buffer).cast("B")))
        target[: len(content)] = content
        return len(content)

    def read(self, size: int | None = -1) -> bytes:
        stop = self._status.size if size is None or size < 0 else min(self._at + size, self._status.size)
        found = []
        while self._at < stop:
            start, content = self._block(stop)
            found.append(content[self._at - start : stop - start])
            self._at += len(found[-1])
        return b"".join(found)

    def _block(self, stop: int) -> Block:
        for block in [*_held.get(self._path, (None, ()))[1], self._last]:
            if 0 <= self._at - block.start < len(block.content):
                return block
        onward = 0 <= self._at - self._last.start - len(self._last.content) <= GAP
        self._ahead = min(4 * self._ahead, MOST_AHEAD) if onward and self._last.content else LEAST_AHEAD
        span = self._at, min(max(stop, self._at + self._ahead), self._status.size)
        self._last = Block(self._at, self._path.service.read(self._path, span, self._status.version))
        if not self._last.content:
            raise OSError(f"{self._path} ends early")
        return self._last
