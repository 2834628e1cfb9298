"""Copy the chosen documents of each format. Nothing is parsed that need not be."""

import codecs
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.corpus import arrow, arrow_sizes, delimited, json_array, llmc, parquet, streams
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.storage.files import read_range
from curriculum_pipeline.tokenizer import Tokenizer

BLOCK_BYTES = 1 << 18
BATCH_ROWS = 1024
GROUP_BYTES = 8_000_000
# For the next so many documents of a file, whether each is kept.
Take = Callable[[Source, int], Array]


def copy_lines(sources: Sequence[Source], take: Take, draft: Path, compression: str | None) -> None:
    with streams.writing(draft, compression) as out:
        for source in sources:
            for block in _documents(source):
                out.write(b"".join(itertools.compress(block, take(source, len(block)).tolist())))


def _documents(source: Source) -> Iterator[list[bytes]]:
    """Blocks of the lines that are documents, each with its line end."""
    with streams.opened(source.path) as stream:
        mark = codecs.BOM_UTF8
        while block := stream.readlines(BLOCK_BYTES):
            block[0], mark = block[0].removeprefix(mark), b""
            if not block[-1].endswith(b"\n"):
                block[-1] += b"\n"
            yield block if source.format == "text" else list(itertools.filterfalse(bytes.isspace, block))


def copy_array(sources: Sequence[Source], take: Take, draft: Path, compression: str | None) -> None:
    with streams.writing(draft, compression) as out:
        out.write(b"[")
        before = b"\n"
        for source in sources:
            for spelling in _kept(source, take, (spelling for _, _, spelling in json_array.items(source.path))):
                out.write(before + spelling.encode())
                before = b",\n"
        out.write(b"\n]\n")


def copy_table(sources: Sequence[Source], take: Take, draft: Path, compression: str | None, text_field: str) -> None:
    header = None
    with streams.writing(draft, compression) as out:
        for source in sources:
            with delimited.opened(source.path, [text_field]) as table:
                if header is None:
                    header = table.names, table.delimiter
                    out.write(_ended(table.header))
                if header != (table.names, table.delimiter):
                    raise _other_columns(source)
                for spelling in _kept(source, take, (spelling for _, _, spelling in table.rows())):
                    out.write(_ended(spelling))


def _kept(source: Source, take: Take, spellings: Iterator[str]) -> Iterator[str]:
    return (spelling for spelling in spellings if take(source, 1)[0])


def _ended(row: str) -> bytes:
    return row.encode(errors="surrogateescape") + b"\n" * (not row.endswith(("\n", "\r")))


def _other_columns(source: Source) -> UserError:
    return UserError(f"{source.path}: has other columns than the first input. Filter it by itself.")


def copy_arrow(sources: Sequence[Source], take: Take, draft: Path) -> None:
    """As a file or as a stream, like the first."""
    with arrow.opened(sources[0].path) as (schema, _):
        is_file = arrow_sizes.is_file(read_range(sources[0].path, 0, 8))
    with (pa.ipc.new_file if is_file else pa.ipc.new_stream)(str(draft), schema) as writer:
        for source in sources:
            with arrow.opened(source.path) as (own, found):
                if own != schema:
                    raise _other_columns(source)
                for batch in found:
                    if (kept := take(source, len(batch))).any():
                        writer.write_batch(_filtered(batch, kept))


def copy_parquet(sources: Sequence[Source], take: Take, draft: Path) -> None:
    """With the first file's schema and codec."""
    with parquet.readable(sources[0].path), parquet.open_file(sources[0].path) as first:
        schema, about = first.schema_arrow, first.metadata
        codec = about.row_group(0).column(0).compression if about.num_row_groups else "SNAPPY"
    groups = _groups(batch for source in sources for batch in _rows(source, take, schema))
    with (
        pq.ParquetWriter(draft, schema, compression={"UNCOMPRESSED": "NONE"}.get(codec, codec)) as writer,
        ThreadPoolExecutor(1) as reader,  # Decodes one group while the one before is encoded.
    ):
        coming = reader.submit(next, groups)
        while group := coming.result():
            coming = reader.submit(next, groups)
            writer.write_table(pa.Table.from_batches(group, schema))


def _groups(batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    """Batches for one row group at a time, and then empty lists."""
    while True:
        group, size = [], 0
        for batch in batches:
            group.append(batch)
            if (size := size + batch.nbytes) >= GROUP_BYTES:
                break
        yield group


def _rows(source: Source, take: Take, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    with parquet.readable(source.path), parquet.open_file(source.path) as file:
        if file.schema_arrow != schema:
            raise _other_columns(source)
        for batch in file.iter_batches(BATCH_ROWS):
            if (kept := take(source, len(batch))).any():
                yield _filtered(batch, kept)


def _filtered(batch: pa.RecordBatch, kept: Array) -> pa.RecordBatch:
    try:
        return batch.filter(kept)
    except pa.ArrowNotImplementedError:  # Arrow cannot filter its view types, but can slice them.
        return pa.concat_batches([batch.slice(row, 1) for row in np.flatnonzero(kept)])


def copy_tokens(sources: Sequence[Source], take: Take, draft: Path, tokenizer: Tokenizer) -> None:
    count = 0
    with draft.open("wb") as out:
        out.seek(llmc.HEADER_BYTES)
        for source in sources:
            for tokens in llmc.runs(source, tokenizer):
                starts = np.flatnonzero(tokens == tokenizer.end_of_text)
                edges = np.flatnonzero(np.diff(take(source, len(starts)), prepend=False, append=False))
                spans = np.append(starts, len(tokens))[edges].reshape(-1, 2).tolist()
                count += out.write(b"".join(tokens[start:stop].data for start, stop in spans)) // tokens.itemsize
            if count > llmc.MOST_TOKENS:
                raise UserError(
                    f"{source.path}: the kept tokens outgrow one llm.c file here. Filter fewer files at once."
                )
        out.seek(0)
        out.write(llmc.header(tokenizer.dtype, count))
