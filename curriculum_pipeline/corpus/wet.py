"""Common Crawl's WET: WARC records, of which the `conversion` ones hold a page's text."""

import io
import itertools
from collections.abc import Iterator
from contextlib import redirect_stderr
from typing import Any, BinaryIO

from curriculum_pipeline.corpus import limits, records, streams
from curriculum_pipeline.corpus.files import dump_of
from curriculum_pipeline.corpus.pieces import Batch, Piece, Reading
from curriculum_pipeline.corpus.records import BadRecord, Document
from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage.places import Place

HEADER_BYTES = 1 << 20
pieces, content = streams.pieces, streams.content


class _Rationed:
    """warcio would read a header of any length."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.left = stream, HEADER_BYTES

    def read(self, size: int) -> bytes:
        if self.left < 0:
            raise ValueError("its header is over the limit of 1 MB")
        block = self._stream.read(size)
        self.left -= len(block)
        return block


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    return records.batches(_documents(piece.source.path, reading), reading)


def _documents(path: Place, reading: Reading) -> Iterator[Document]:
    dump = None
    for number, headers, text in _read(path):
        if headers["WARC-Type"] == "warcinfo":
            dump = dump_of((text or b"").decode(errors="replace"))
        elif headers["WARC-Type"] == "conversion":
            names = headers["WARC-Record-ID"], headers["WARC-Target-URI"], dump
            try:
                if text is None:
                    raise BadRecord(limits.too_long())
                records.decoded(text)
                yield text, [records.encoded(name) if name else None for name in names], (), None, None
            except BadRecord as cause:
                yield records.damaged(cause, reading, f"record {number}")


def _read(path: Place) -> Iterator[tuple[int, Any, bytes | None]]:
    """Each record's number, its headers, and its content unless that is over the limit."""
    from warcio.archiveiterator import WARCIterator
    from warcio.exceptions import ArchiveLoadFailed

    with streams.opened(path) as stream:
        rationed = _Rationed(stream)
        archive = WARCIterator(rationed, no_record_parse=True)
        archive.reader.set_decomp(None)  # It would expand a second layer of gzip, past the limits.
        for number in itertools.count(1):
            faults = ArchiveLoadFailed, ValueError
            with blame(f"{path}, record {number}", "damaged, cut short or not WET. Download it again", *faults):
                if not (record := next(archive, None)):
                    return
                if not (stated := record.rec_headers["Content-Length"] or "").isdecimal():
                    raise ValueError("it has no Content-Length")
                rationed.left = (size := int(stated)) + HEADER_BYTES
                text = record.raw_stream.read() if size <= limits.DOCUMENT_BYTES else None
                with redirect_stderr(io.StringIO()):  # warcio prints this fault, and goes on.
                    archive.read_to_end()
                if archive.err_count or record.raw_stream.limit:
                    raise ValueError("its Content-Length is not its length")
                rationed.left = HEADER_BYTES
            yield number, record.rec_headers, text
