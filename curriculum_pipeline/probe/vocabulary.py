"""A vocabulary folded into a few classes, since a softmax over 50,000 tokens is 96% of a tiny model's work.

The commonest tokens are a class each, and the others are dealt by frequency into buckets. The model predicts the class,
and a fixed table gives each token its share of its class. Their product is a distribution over the whole vocabulary,
so the loss is still a true loss for each token.
"""

from typing import NamedTuple, Self

import numpy as np

from curriculum_pipeline.ragged import Array

BUCKET_SHARE = 0.25


class Vocabulary(NamedTuple):
    class_of: Array
    surprise: Array  # Of each token once its class is known, in nats.

    @classmethod
    def fold(cls, counts: Array, classes: int | None) -> Self:
        if classes is None or classes >= len(counts):
            return cls(np.arange(len(counts)), np.zeros(len(counts)))
        buckets = int(classes * BUCKET_SHARE)
        own, ranks = classes - buckets, np.argsort(np.argsort(-counts, kind="stable"))
        class_of = np.where(ranks < own, ranks, own + (ranks - own) % buckets)
        smoothed = counts + 1.0
        return cls(class_of, np.log(np.bincount(class_of, smoothed)[class_of] / smoothed))

    @property
    def classes(self) -> int:
        return int(self.class_of.max()) + 1
