"""llm.c's `.bin`, which is also a format of the input."""

from contextlib import suppress

import numpy as np

from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.shards.manifest import TokenizerUsed
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import read_range, status_of


def header(tokens: int, tokenizer: TokenizerUsed) -> bytes:
    return llmc.header(np.dtype(tokenizer.dtype), tokens)


def beside(lengths: Array, tokenizer: TokenizerUsed) -> list[bytes]:
    return []


def is_sound(path: Place) -> bool:
    with suppress(UserError):
        return bool(llmc.describe(path, read_range(path, 0, 12), status_of(path).size))
    return False
