"""The formats of shards, one a file. Here are the facts that naming and finding them needs, and no heavy import."""

import importlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from curriculum_pipeline.config import ShardFormat
from curriculum_pipeline.storage import Place

if TYPE_CHECKING:
    import pyarrow as pa

    from curriculum_pipeline.ragged import Array
    from curriculum_pipeline.shards.manifest import TokenizerUsed

BLOCK = 1024  # Documents in a row group, as nanochat has them, or in a zstd frame.


class Codec(Protocol):
    def is_sound(self, path: Place) -> bool:
        """Whether it is a whole file of this format, whoever wrote it."""


class TokenCodec(Codec, Protocol):
    def header(self, tokens: int, tokenizer: "TokenizerUsed") -> bytes: ...

    def beside(self, lengths: "Array", tokenizer: "TokenizerUsed") -> list[bytes]:
        """The files that go with a shard. Each length counts its end of text."""


class TextCodec(Codec, Protocol):
    def write(self, draft: Path, schema: "pa.Schema", blocks: Iterable["pa.Table"]) -> list[int]:
        """Gives each block's address."""

    def read(self, path: Place, addresses: Iterable[int]) -> Iterator["pa.ChunkedArray"]:
        """The texts of each of these blocks."""

    def count(self, path: Place) -> int:
        """Its documents. An `OSError` or an `ArrowException` says that it is damaged."""


@dataclass(frozen=True)
class Format:
    name: ShardFormat
    suffix: str
    beside: tuple[str, ...] = ()  # The suffixes of the files that go with each shard.
    holds_text: bool = False
    header_bytes: int = 0
    validation_folder: str = ""

    @property
    def cut_at_batches(self) -> bool:
        """With an end of text before each document. Other formats are cut at steps, and have it after."""
        return self.name == "llmc"

    @property
    def drops_remainders(self) -> bool:
        """Its trainer takes whole batches from each shard, and none across two."""
        return self.name in ("llmc", "megatron")

    @property
    def train_glob(self) -> str:
        return f"curr_train_*{self.suffix}"

    @property
    def validation_name(self) -> str:
        return f"{self.validation_folder}/curr_val_000000{self.suffix}".lstrip("/")

    def shard_name(self, number: int) -> str:
        return self.train_glob.replace("*", f"{number:06d}")

    def names_beside(self, shard: str) -> list[str]:
        return [shard.removesuffix(self.suffix) + suffix for suffix in self.beside]

    @property
    def tokens(self) -> TokenCodec:
        return cast(TokenCodec, self.codec)

    @property
    def texts(self) -> TextCodec:
        return cast(TextCodec, self.codec)

    @property
    def codec(self) -> Codec:
        return importlib.import_module(f"{__name__}.{self.name}")


LLMC = Format("llmc", ".bin", header_bytes=1024)
FORMATS = {
    kind.name: kind
    for kind in (
        LLMC,
        Format("parquet", ".parquet", holds_text=True),
        Format("jsonl", ".jsonl.zst", holds_text=True),
        Format("megatron", ".bin", (".idx",)),
        # Nanotron trains on every .ds file in a folder.
        Format("nanotron", ".ds", (".ds.index", ".ds.metadata"), validation_folder="validation"),
    )
}
