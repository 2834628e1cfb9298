"""What a text looks like, whatever it says: its kinds of token, its lines and sentences, its repeats."""

import math
import re
from collections.abc import Mapping

import numba
import numpy as np

from curriculum_pipeline.classifier.pooling import DistinctTokens, pool
from curriculum_pipeline.ragged import Array, Ragged, read_only
from curriculum_pipeline.tokenizer import Tokenizer

# A token's trait is how often the pattern matches in it. The first two also mark where lines and sentences end.
PATTERNS = {
    "line_breaks": r"\n",
    "full_stops": r"[.!?]",
    "characters": r"(?s).",
    "syllables": r"(?i)[aeiouy]+",
    "commas": r",",
    "capitalized": r"^ ?[A-Z]",
    "all_capitals": r"^ ?[A-Z]{2,}$",
    "numbers": r"\d+",
    "lower_case_words": r"^ [a-z]",
    "word_endings": r"^[a-z]",
    "long_words": r"\w{8,}",
    "symbols": r"""[^\w\s.,!?'"\ufffd]+""",
    "not_ascii": r"[^\x00-\x7f]+",
    "function_words": r"^ (the|an?|of|to|in|and|is|are|was|were|be|that|it|for|on|with|as|at|by|this|but|or|not)$",
    "pronouns": r"(?i)^ ?(i|you|we|he|she|they|my|your|me|our|his|her|them|us|their)$",
}
LINE_BREAK, FULL_STOP = 1, 2
SIGNALS = ("flesch_reading_ease", "mtld", "compression_ratio")
LAYOUT = 5
STATISTICS = len(PATTERNS) + 1 + LAYOUT + 2 + len(SIGNALS)

SHORT_LINE = 12


def traits_of(tokenizer: Tokenizer) -> Array:
    """One row per token: its count of each pattern, and its rarity, for which a BPE id's logarithm stands in."""
    patterns = [re.compile(pattern) for pattern in PATTERNS.values()]
    return np.array(
        [
            [*(len(pattern.findall(piece)) for pattern in patterns), round(16 * math.log1p(token))]
            for token, piece in enumerate(tokenizer.token_bytes.texts())
        ],
        np.uint8,
    )


def statistics(
    traits: Array, excerpts: Ragged, words: DistinctTokens, lengths: Array, signals: Mapping[str, Array]
) -> Array:
    """One row per document. Roots tame the long tails: unlike logarithms, they round alike on every processor."""
    size = np.maximum(excerpts.lengths, 1).astype(np.float32)[:, None]
    marks = (traits[:, 0] > 0) * np.uint8(LINE_BREAK) + (traits[:, 1] > 0) * np.uint8(FULL_STOP)
    layout = _layout(marks, read_only(excerpts.values), read_only(excerpts.offsets))
    return np.column_stack(
        [
            np.sqrt(pool(traits, excerpts) / size),
            np.sqrt(layout / size),
            words.near.lengths.astype(np.float32)[:, None] / size,
            1 / np.sqrt(np.sqrt(lengths.astype(np.float32) + 1)),
            *(signals[name].astype(np.float32) for name in SIGNALS),
        ]
    )


@numba.njit(cache=True, nogil=True)
def _layout(marks: Array, tokens: Array, offsets: Array) -> Array:
    result = np.empty((len(offsets) - 1, LAYOUT), np.float32)
    for document in range(len(result)):
        text = tokens[offsets[document] : offsets[document + 1]]
        fragments = in_fragments = in_short_lines = line_squares = sentence_squares = 0
        line_start = sentence_start = 0
        last_stop = -3
        for at, token in enumerate(text):
            if marks[token]:
                sentence_squares += (at + 1 - sentence_start) ** 2
                sentence_start = at + 1
                if marks[token] & FULL_STOP:
                    last_stop = at
                if marks[token] & LINE_BREAK:
                    line, line_start = at + 1 - line_start, at + 1
                    line_squares += line**2
                    in_short_lines += line * (line < SHORT_LINE)
                    # A closing quotation mark may follow the stop.
                    fragment = at - last_stop > 2
                    fragments += fragment
                    in_fragments += line * fragment
        sentence_squares += (len(text) - sentence_start) ** 2
        line_squares += (len(text) - line_start) ** 2
        for column, value in enumerate((fragments, in_fragments, in_short_lines, line_squares, sentence_squares)):
            result[document, column] = value
    return result
