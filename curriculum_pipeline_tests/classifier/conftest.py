import numpy as np
import pytest

from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.classifier.rubric import Rubric

PLAIN = ["the", "dog", "ran", "to", "her", "and", "we", "had", "a", "good", "day", "at", "home"]
LEGAL = ["pursuant", "statutory", "plaintiff", "jurisdiction", "indemnify", "herein", "tribunal", "provision"]
LINKS = ["Login |", "Cart |", "FREE |", "Sitemap |", "Casino |", "Download |"]


@pytest.fixture(scope="session")
def rubric():
    return Rubric.load()


@pytest.fixture(scope="session")
def bundled():
    return Classifier.load(BUNDLED)


@pytest.fixture(scope="session")
def invent():
    """Make labels whose score is the share of plain words in the text. Every fifth text is a list of links."""

    def make(count, seed=0):
        rng = np.random.default_rng(seed)
        junk = np.arange(count) % 5 == 0
        shares = np.where(junk, 0.1, rng.random(count))
        texts = [
            " ".join(rng.choice(PLAIN if rng.random() < share else LINKS if links else LEGAL) for _ in range(40)) + "."
            for share, links in zip(shares, junk, strict=True)
        ]
        return Labels(texts, 10 * shares, junk)

    return make
