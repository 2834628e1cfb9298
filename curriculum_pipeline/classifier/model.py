"""A trained classifier, and the one file that holds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
import safetensors.numpy
import xxhash
import zstandard
from safetensors import SafetensorError, safe_open

from curriculum_pipeline.classifier.bags import BUCKETS
from curriculum_pipeline.classifier.exponential import sigmoid
from curriculum_pipeline.classifier.grading import TOPICS, Grading
from curriculum_pipeline.classifier.head import Head
from curriculum_pipeline.classifier.pooling import WIDTH, aligned, distinct_tokens, excerpt
from curriculum_pipeline.classifier.rows import OPINIONS, opinions
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.surface import STATISTICS, statistics
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline.tokenizer import Tokenizer

BUNDLED = Path(__file__).with_name("learnability.safetensors")
# safetensors writes several metadata entries in no fixed order, so everything goes under this one key.
FORMAT = "curriculum-pipeline/classifier"
# Raise it whenever the same tensors would come to mean other scores.
VERSION = 1


@dataclass(frozen=True, eq=False)
class Classifier:
    rubric: Rubric
    tokenizer: Tokenizer
    card: dict[str, Any]
    rows: Array
    traits: Array
    head: Head
    grading: Grading | None = None  # Of a quality model, whose rows and head have their own meaning.

    def __post_init__(self) -> None:
        """The kernels check no bounds, so every shape is checked here."""
        tokens, centres, features = len(self.traits), len(self.head.centres), STATISTICS
        features += TOPICS if self.grading else OPINIONS
        shapes: dict[str, tuple[int, ...]] = {
            "rows": (tokens + 1, WIDTH),
            "traits": (tokens, WIDTH),
            "ranges": (4, features),
            "centres": (centres, features),
            "weights": (2, centres + 1),
        }
        if self.grading:
            knots, ngrams = self.grading
            shapes |= {"knots": (2, max(knots.shape[-1], 2)), "ngrams": (BUCKETS if ngrams.size else 0,)}
        for name, tensor in self._tensors().items():
            dtype = np.dtype(np.uint8 if name == "traits" else np.float32)
            if tensor.shape != shapes[name] or tensor.dtype != dtype:
                raise ValueError(f"`{name}` is {tensor.dtype} {tensor.shape}, not {dtype} {shapes[name]}")
            # Training stays far inside this bound, and NaN fails it.
            if not -1e9 < float(tensor.min(initial=0)) <= float(tensor.max(initial=0)) < 1e9:
                raise ValueError(f"`{name}` holds values out of range")

    @property
    def has_labels(self) -> bool:
        """Whether a score, rounded, is a predicted class."""
        return self.grading is not None

    def predict(self, tokens: Ragged, signals: Mapping[str, Array]) -> tuple[Array, Array | None]:
        """Each document's score on the rubric's scale, and its probability of being junk if the rubric has junk.

        `tokens` come from this model's tokenizer, and `signals` from `signals.measure`.
        """
        if tokens.values.dtype != np.uint16 or tokens.values.max(initial=0) >= len(self.traits):
            raise ValueError("expected uint16 ids from the classifier's own tokenizer")
        excerpts = excerpt(tokens)
        words = distinct_tokens(excerpts, tokens)
        surface = statistics(self.traits, excerpts, words, tokens.lengths, signals)
        if self.grading:
            return self.grading.score(self.rows, self.head, self.tokenizer, tokens, surface), None
        score, junk = self.head.apply(np.hstack([opinions(self.rows, words), surface]))
        return score.clip(self.rubric.low, self.rubric.high), sigmoid(junk) if self.rubric.junk else None

    def save(self, path: Path) -> None:
        about = {"rubric": self.rubric.model_dump(), "tokenizer": self.tokenizer.name, "card": self.card}
        definition = zstandard.compress(self.tokenizer.definition.encode(), 15)
        tensors = self._tensors() | {"tokenizer": np.frombuffer(definition, np.uint8)}
        header = {"version": VERSION, "checksum": _checksum(about, tensors), "about": about}
        content = safetensors.numpy.save(tensors, {FORMAT: orjson.dumps(header).decode()})
        with blame(path, "cannot write the model", OSError, ValueError):
            write_bytes(path, content)

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise UserError(f"{path}: no such model file. `curriculum train` makes one.")
        faults = (SafetensorError, zstandard.ZstdError, ValueError, LookupError, TypeError, AttributeError)
        with (
            blame(path, "cannot read the model", OSError),
            blame(path, "damaged, or not a model of `curriculum train` or fastText", *faults),
            safe_open(path, "np") as stored,
        ):
            if FORMAT not in (stored.metadata() or {}):
                raise ValueError("it is some other safetensors file")
            header = orjson.loads(stored.metadata()[FORMAT])
            if header["version"] != VERSION:
                remedy = "Upgrade curriculum-pipeline" if header["version"] > VERSION else "Train the model again"
                raise UserError(f"{path}: has model format {header['version']}, and this is {VERSION}. {remedy}.")
            about = header["about"]
            tensors = {name: stored.get_tensor(name) for name in stored.offset_keys()}
            if header["checksum"] != _checksum(about, tensors):
                raise ValueError("its checksum does not match")
            return cls(
                Rubric.model_validate(about["rubric"]),
                Tokenizer(about["tokenizer"], zstandard.decompress(tensors["tokenizer"].tobytes()).decode()),
                dict(about["card"]),
                aligned(tensors["rows"]),
                tensors["traits"],
                Head(*(tensors[name] for name in Head._fields)),
                Grading(*(tensors[name] for name in Grading._fields)) if "knots" in tensors else None,
            )

    def _tensors(self) -> dict[str, Array]:
        return {"rows": self.rows, "traits": self.traits, **self.head._asdict()} | (
            self.grading._asdict() if self.grading else {}
        )


def _checksum(about: dict[str, Any], tensors: dict[str, Array]) -> str:
    digest = xxhash.xxh3_64(orjson.dumps(about))
    for name in sorted(tensors):
        digest.update(tensors[name].data)
    return digest.hexdigest()
