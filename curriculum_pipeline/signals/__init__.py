"""Measures of a document's text, one a file. Each gives float32, with NaN where it is undefined."""

from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.signals.compression import compression_ratio
from curriculum_pipeline.signals.flesch import flesch_reading_ease
from curriculum_pipeline.signals.mtld import mtld

MEASURES = {"flesch_reading_ease": flesch_reading_ease, "mtld": mtld, "compression_ratio": compression_ratio}


def measure(texts: Ragged) -> dict[str, Array]:
    return {name: function(texts) for name, function in MEASURES.items()}
