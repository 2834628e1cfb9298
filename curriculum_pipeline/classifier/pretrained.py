"""What training starts from, all in the package: GPT-2's tokenizer, a copy of its embeddings, and topic vectors."""

from functools import cache
from pathlib import Path

import numpy as np

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.tokenizer import Tokenizer

PRETRAINED = Path(__file__).with_name("gpt2.npz")
TOPICS = Path(__file__).with_name("topics.npz")
# Stored integers per standard deviation.
STEPS = 2


@cache
def tokenizer() -> Tokenizer:
    with np.load(PRETRAINED) as stored:
        return Tokenizer("gpt2", stored["tokenizer"].tobytes().decode())


@cache
def vectors() -> Array:
    """One row per token, with values of unit variance and the strongest components first."""
    with np.load(PRETRAINED) as stored:
        return stored["vectors"].astype(np.float32) / STEPS


@cache
def topics() -> Array:
    """One row per token, with the strongest topics first."""
    with np.load(TOPICS) as stored:
        return (stored["vectors"] * stored["steps"].astype(np.float32))[stored["words"]]
