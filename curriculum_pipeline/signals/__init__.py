"""Measures of a document's text, one a file. Each gives float32, with NaN where it is undefined."""

from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.signals.code import CODE_MEASURES, code_complexity
from curriculum_pipeline.signals.compression import compression_ratio
from curriculum_pipeline.signals.flesch import flesch_reading_ease
from curriculum_pipeline.signals.mtld import mtld
from curriculum_pipeline.signals.words import Words, words_of

MEASURES = ("flesch_reading_ease", "mtld", "compression_ratio", *CODE_MEASURES)


def measure(texts: Ragged, words: Words | None = None) -> dict[str, Array]:
    ease = flesch_reading_ease(words or words_of(texts))
    return dict(zip(MEASURES, (ease, mtld(texts), compression_ratio(texts), *code_complexity(texts)), strict=True))
