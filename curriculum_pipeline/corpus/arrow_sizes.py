"""What an Arrow file would expand to. pyarrow decompresses a batch whole, and does not say its size beforehand."""

import struct
from collections.abc import Iterator
from typing import NamedTuple, Self

import pyarrow as pa

from curriculum_pipeline.corpus import limits
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage.places import Place

MAGIC = b"ARROW1"
# The numbers of fields, in Arrow's Message.fbs and File.fbs.
MESSAGE_HEADER, DICTIONARY_DATA, FOOTER_BLOCKS = 2, 1, (2, 3)
BATCH_LENGTH, BATCH_BUFFERS, BATCH_COMPRESSION = 0, 2, 3


class _Table(NamedTuple):
    """Of a flatbuffer."""

    content: pa.Buffer
    at: int

    @classmethod
    def root(cls, content: pa.Buffer) -> Self:
        return cls(content, struct.unpack_from("<I", content)[0])

    def number(self, kind: str, at: int) -> int:
        return struct.unpack_from(f"<{kind}", self.content, at)[0]

    def field(self, index: int) -> int:
        """Where it is, or 0 if it is absent."""
        places = self.at - self.number("i", self.at)
        offset = self.number("H", places + 4 + 2 * index) if 4 + 2 * index < self.number("H", places) else 0
        return offset and self.at + offset

    def child(self, index: int) -> Self:
        return self._replace(at=(at := self.field(index)) + self.number("I", at))

    def structs(self, index: int, layout: str) -> Iterator[tuple[int, ...]]:
        if self.field(index):
            at, size = self.child(index).at, struct.calcsize(layout)
            for row in range(self.number("I", at)):
                yield struct.unpack_from(layout, self.content, at + 4 + row * size)


def is_file(whole: pa.Buffer) -> bool:
    return whole[: len(MAGIC)] == MAGIC


def check(path: Place, whole: pa.Buffer) -> None:
    total = 0
    for message in _messages(whole):
        if message.type not in ("record batch", "dictionary"):
            continue
        batch = _Table.root(message.metadata).child(MESSAGE_HEADER)
        batch = batch.child(DICTIONARY_DATA) if message.type == "dictionary" else batch
        rows, size = (at := batch.field(BATCH_LENGTH)) and batch.number("q", at), 0
        if batch.field(BATCH_COMPRESSION):
            starts = (start for start, length in batch.structs(BATCH_BUFFERS, "<qq") if length)
            size = sum(max(struct.unpack_from("<q", message.body, start)[0], 0) for start in starts)
            limits.check_block(path, size, len(message.body or b""), rows)
        if size > limits.BLOCK_BYTES:
            raise UserError(f"{path}: holds a compressed batch that is over the limit of 2 GiB. Save smaller batches.")
        limits.check_expansion(path, total := total + size + max(rows, 0) * limits.ROW_BYTES, len(whole))


def _messages(whole: pa.Buffer) -> Iterator[pa.Message]:
    if not is_file(whole):
        yield from pa.ipc.MessageReader.open_stream(whole)
        return
    pa.ipc.open_file(whole)  # It checks the footer.
    end = len(whole) - len(MAGIC) - 4
    footer = _Table.root(whole[end - struct.unpack_from("<i", whole, end)[0] : end])
    for field in FOOTER_BLOCKS:
        yield from (pa.ipc.read_message(whole[start:]) for (start,) in footer.structs(field, "<q16x"))
