"""Raw bytes over compressed bytes, at zstd level 1. Low is easy."""

import numpy as np
import zstandard

from curriculum_pipeline.ragged import Array, Ragged


def compression_ratio(texts: Ragged) -> Array:
    compress = zstandard.ZstdCompressor(level=1).compress
    sizes = np.fromiter(map(len, map(compress, texts.views())), np.int64, len(texts))
    lengths = texts.lengths
    return np.where(lengths > 0, lengths / sizes, np.nan).astype(np.float32)
