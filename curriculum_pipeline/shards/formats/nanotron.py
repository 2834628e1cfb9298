"""datatrove's and Nanotron's `.ds`: bare tokens, each document's end in `.ds.index`, and `.ds.metadata`."""

import re

import numpy as np

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.shards.manifest import TokenizerUsed
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import status_of


def header(tokens: int, tokenizer: TokenizerUsed) -> bytes:
    return b""


def tokenizer_name(tokenizer: TokenizerUsed) -> str:
    """Nanotron splits the first line of the metadata at its one bar."""
    return re.sub(r"[|\r\n]", "_", tokenizer.name).strip()


def beside(lengths: Array, tokenizer: TokenizerUsed) -> list[bytes]:
    metadata = f"{tokenizer_name(tokenizer)}|{np.dtype(tokenizer.dtype).itemsize}\n{lengths.sum()}\n"
    return [lengths.cumsum().astype("<u8").tobytes(), metadata.encode(errors="replace")]


def is_sound(path: Place) -> bool:
    tokens = int.from_bytes(path.with_suffix(".ds.index").read_bytes()[-8:], "little")
    return status_of(path).size in (2 * tokens, 4 * tokens)
