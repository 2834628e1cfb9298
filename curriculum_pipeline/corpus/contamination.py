"""Which training documents repeat the validation set, or contain an item of a benchmark.

A document's stored sketch makes it a suspect. Only suspects are read again, and judged on a larger sample.
"""

import string
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from curriculum_pipeline.corpus.grams import GRAM_WORDS, Sieve, grams_of
from curriculum_pipeline.draws import fraction
from curriculum_pipeline.ragged import Array, Ragged, offsets_of
from curriculum_pipeline.signals.words import words_of

SUSPECT_SHARE, SAMPLE_GRAMS = 0.25, 256
# A gram is boilerplate once it is in this many validation documents, or in this many suspects that are not copies.
BOILERPLATE_IN_VALIDATION, BOILERPLATE_IN_SUSPECTS = 3, 8
# Edits aside, a suspect that is this much validation text, or has this much of one document, is a copy however common.
WHOLE_COPY = 0.9
EDIT_GRAMS, EDIT_SAMPLES = 3 * GRAM_WORDS, 4  # An unshared run within either is an edit, not text of the suspect's own.
ITEM_SHARE, FEWEST_ITEM_WORDS = 0.8, 5
MARKS = string.punctuation.replace("'", "").encode()
UNPUNCTUATED = np.frombuffer(bytes.maketrans(MARKS, b" " * len(MARKS)), np.uint8)


class Matches(NamedTuple):
    documents: Array
    others: Array
    overlaps: Array


def suspects(sketches: Array, validation: Sieve) -> Array:
    def count(flags: Array) -> Array:  # Eight at a time, which is several times quicker than a sum along short rows.
        return np.add(*np.bitwise_count(flags.view(np.uint64)).T)

    filled = sketches != 0
    return count(validation.may_hold(sketches) & filled) > SUSPECT_SHARE * count(filled)


def thinned(grams: Ragged) -> Ragged:
    """About `SAMPLE_GRAMS` of each document, by their hashes, so that like documents keep the same ones."""
    rows = _rows(grams)
    kept = fraction(grams.values) * grams.lengths[rows] < SAMPLE_GRAMS
    return Ragged(grams.values[kept], offsets_of(np.bincount(rows[kept], minlength=len(grams))))


def near_copies(samples: Ragged, sizes: Array, validation: Iterable[tuple[Array, Ragged]], count: int) -> Matches:
    """Judge suspects by their thinned grams. `validation` gives `count` distinct documents' numbers and grams."""
    index, rows = _Index(samples.values), _rows(samples)
    holders, first_holder = np.zeros(len(index.grams), np.int64), np.full(len(index.grams), count)
    validation_sizes = np.ones(count)
    for numbers, grams in validation:
        documents, found = index.pairs(grams)
        np.add.at(holders, found, 1)
        np.minimum.at(first_holder, found, numbers[documents])
        validation_sizes[numbers] = grams.lengths
    holders, first_holder = holders[index.inverse], first_holder[index.inverse]

    def share(among: Array) -> Array:
        return np.bincount(rows, among & (holders > 0), len(samples)) / np.bincount(rows, among, len(samples)).clip(1)

    overlaps = share(np.ones(len(rows), np.bool_))
    mostly = overlaps > 0.5
    voting = mostly[rows] & (holders > 0)
    others = np.zeros(len(samples), np.int64)
    # A rare gram says more about which document was copied.
    voters, chosen, _ = _heaviest(rows[voting], first_holder[voting], 1 / holders[voting])
    others[voters] = chosen
    repeated = 1 - _own_share(samples, sizes, holders == 0)
    whole = mostly & (repeated * sizes >= WHOLE_COPY * np.minimum(sizes, validation_sizes[others]))
    partial = np.unique(rows[~whole[rows]] << 32 | index.inverse[~whole[rows]]) & 0xFFFFFFFF
    common = np.bincount(partial, minlength=len(index.grams))[index.inverse] >= BOILERPLATE_IN_SUSPECTS
    copies = np.flatnonzero(whole | (mostly & (share(~common & (holders < BOILERPLATE_IN_VALIDATION)) > 0.5)))
    return Matches(copies, others[copies], overlaps[copies])


def _own_share(samples: Ragged, sizes: Array, unshared: Array) -> Array:
    """Pages of one site differ in a long stretch, where copies of one article differ in scattered words."""
    rows, counts = _rows(samples), samples.lengths.clip(1)
    runs = np.cumsum(~unshared) + rows  # Constant along each run of unshared grams.
    lengths = np.bincount(runs, unshared)[runs]
    own = unshared & (lengths > EDIT_SAMPLES) & (lengths * (sizes / counts)[rows] > EDIT_GRAMS)
    return np.bincount(rows, own, len(samples)) / counts


def item_words(texts: Ragged) -> Ragged:
    """Words as a benchmark needs them: markup may touch an item's ends, and Chinese and Japanese have no spaces."""
    values = UNPUNCTUATED[texts.values]
    ideographs = np.flatnonzero((values >= 0xE3) & (values <= 0xE9))  # The first of three bytes, U+3000 to U+9FFF.
    gaps = np.sort(np.append(ideographs, ideographs + 3)).clip(max=len(values))
    spaced = Ragged(np.insert(values, gaps, ord(" ")), texts.offsets + np.searchsorted(gaps, texts.offsets))
    return words_of(spaced).hashes


class Benchmark:
    """Items to find inside documents. One of fewer than 13 words must be there whole, and a longer one mostly."""

    def __init__(self, words: Ragged) -> None:
        grams, lengths = grams_of(words), words.lengths
        self.too_short = int(np.sum(lengths < FEWEST_ITEM_WORDS))
        self._sizes = np.unique(lengths[lengths >= FEWEST_ITEM_WORDS].clip(max=GRAM_WORDS)).tolist()
        self._index = _Index(grams.values[lengths[_rows(grams)] >= FEWEST_ITEM_WORDS])
        items, found = self._index.pairs(grams)
        self._grams_of_item = np.bincount(items, minlength=len(words))
        # An item cannot be mostly there without one of its rarest grams, so a shared template costs no search.
        rarity = np.lexsort((np.bincount(found)[found], items))
        self._items = Ragged(found[rarity], offsets_of(self._grams_of_item))
        place = np.arange(len(items)) - self._items.offsets[items[rarity]]
        telling = rarity[place <= (1 - ITEM_SHARE) * self._grams_of_item[items[rarity]] + 1e-9]
        told = offsets_of(np.bincount(found[telling], minlength=len(self._index.grams)))
        self._holders = Ragged(items[telling][found[telling].argsort(kind="stable")], told)

    def search(self, words: Ragged) -> Matches:
        pairs = [np.stack(self._index.pairs(grams_of(words, size))) for size in self._sizes]
        documents, found = np.concatenate([np.zeros((2, 0), np.int64), *pairs], axis=1)
        present = np.unique(documents << 32 | found)
        which, items = _expand(self._holders, found)
        tried = np.unique(documents[which] << 32 | items)
        documents, items = tried >> 32, tried & 0xFFFFFFFF
        which, wanted = _expand(self._items, items)
        shares = np.bincount(which, np.isin(documents[which] << 32 | wanted, present)) / self._grams_of_item[items]
        enough = shares >= ITEM_SHARE
        return Matches(*_heaviest(documents[enough], items[enough], shares[enough]))


class _Index:
    def __init__(self, grams: Array) -> None:
        self.grams, self.inverse = np.unique(grams, return_inverse=True)
        self._sieve = Sieve(8 * len(self.grams))
        self._sieve.add(self.grams)

    def pairs(self, grams: Ragged) -> tuple[Array, Array]:
        """Each document that holds an indexed gram, with that gram's number, once."""
        places = np.flatnonzero(self._sieve.may_hold(grams.values))
        found = np.searchsorted(self.grams[:-1], grams.values[places])
        real = self.grams[found] == grams.values[places]
        pairs = np.unique((np.searchsorted(grams.offsets, places[real], "right") - 1) << 32 | found[real])
        return pairs >> 32, pairs & 0xFFFFFFFF


def _rows(ragged: Ragged) -> Array:
    return np.repeat(np.arange(len(ragged)), ragged.lengths)


def _expand(ragged: Ragged, rows: Array) -> tuple[Array, Array]:
    """Every value of these rows, with the position in `rows` that it came from."""
    taken = ragged.take(rows)
    return _rows(taken), taken.values


def _heaviest(rows: Array, choices: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Each distinct row, with the choice that has the most weight in it, and that weight. Ties go to the lowest."""
    pairs, inverse = np.unique(rows << 32 | choices, return_inverse=True)
    totals = np.bincount(inverse, weights)
    order = np.lexsort((-totals, pairs >> 32))
    best = order[np.unique(pairs[order] >> 32, return_index=True)[1]]
    return pairs[best] >> 32, pairs[best] & 0xFFFFFFFF, totals[best]
