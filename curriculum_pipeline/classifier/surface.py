"""What a text looks like, whatever it says: its kinds of token, its lines and sentences, its repeats."""

import math
import re
from collections.abc import Mapping

import numba
import numpy as np

from curriculum_pipeline.classifier.pooling import pool
from curriculum_pipeline.ragged import Array, Ragged, read_only
from curriculum_pipeline.tokenizer import Tokenizer

# A token's trait is how often the pattern matches in it. `_layout` reads the first two.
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
LINE_BREAKS, FULL_STOPS = 0, 1
SIGNALS = ("flesch_reading_ease", "mtld", "compression_ratio")
LAYOUT = 9
STATISTICS = len(PATTERNS) + 1 + LAYOUT + 2 + len(SIGNALS)

SHORT_LINE, SHORT_SENTENCE, LONG_SENTENCE = 12, 6, 40
PAIR_BITS = 11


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


def statistics(traits: Array, excerpts: Ragged, words: Ragged, lengths: Array, signals: Mapping[str, Array]) -> Array:
    """One row per document. Roots tame the long tails: unlike logarithms, they round alike on every processor."""
    size = np.maximum(excerpts.lengths, 1).astype(np.float32)[:, None]
    layout = _layout(read_only(traits), read_only(excerpts.values), read_only(excerpts.offsets))
    return np.column_stack(
        [
            np.sqrt(pool(traits, excerpts) / size),
            np.sqrt(layout / size),
            words.lengths.astype(np.float32)[:, None] / size,
            1 / np.sqrt(np.sqrt(lengths.astype(np.float32) + 1)),
            *(signals[name].astype(np.float32) for name in SIGNALS),
        ]
    )


@numba.njit(cache=True, nogil=True)
def _layout(traits: Array, tokens: Array, offsets: Array) -> Array:
    result = np.empty((len(offsets) - 1, LAYOUT), np.float32)
    # Entries carry their document's number, so the table is never cleared.
    pairs = np.zeros(1 << PAIR_BITS, np.uint64)
    for document in range(len(result)):
        text = tokens[offsets[document] : offsets[document + 1]]
        stamp = np.uint64(document + 1) << np.uint64(32)
        pair = np.uint32(0)
        repeats = fragments = in_fragments = in_short_lines = line_squares = 0
        in_short_sentences = in_long_sentences = sentence_squares = first_line = 0
        line_start = sentence_start = 0
        last_stop = -3
        for at in range(len(text)):
            token = text[at]
            pair = np.uint32(pair << np.uint32(16) | token)
            slot = np.uint32(pair * np.uint32(0x9E3779B1)) >> np.uint32(32 - PAIR_BITS)
            repeats += pairs[slot] == stamp | pair
            pairs[slot] = stamp | pair
            last = at == len(text) - 1
            if traits[token, LINE_BREAKS] | traits[token, FULL_STOPS] | last:
                sentence, sentence_start = at + 1 - sentence_start, at + 1
                sentence_squares += sentence * sentence
                in_short_sentences += sentence * (sentence < SHORT_SENTENCE)
                in_long_sentences += sentence * (sentence > LONG_SENTENCE)
                if traits[token, FULL_STOPS]:
                    last_stop = at
                if traits[token, LINE_BREAKS] | last:
                    line, line_start = at + 1 - line_start, at + 1
                    first_line = first_line or line
                    line_squares += line * line
                    in_short_lines += line * (line < SHORT_LINE)
                    # A closing quotation mark may follow the stop, and the excerpt may cut the last line.
                    fragment = (at - last_stop > 2) & (not last)
                    fragments += fragment
                    in_fragments += line * fragment
        for column, value in enumerate(
            (
                *(repeats, fragments, in_fragments, in_short_lines, line_squares, first_line),
                *(in_short_sentences, in_long_sentences, sentence_squares),
            )
        ):
            result[document, column] = value
    return result
