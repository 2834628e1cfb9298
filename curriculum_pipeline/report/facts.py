"""What a build's report and its steps' profiles show. Strings may come from the corpus: show them as text."""

from dataclasses import dataclass

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.promises import Verdict
from curriculum_pipeline.shards.manifest import Manifest, Shard


@dataclass(frozen=True)
class Portion:
    """A dump's, a site's or a part's share of some tokens, and its share of the corpus's."""

    name: str
    share: float
    corpus_share: float


@dataclass(frozen=True)
class Example:
    doc_id: str
    url: str | None
    dump: str | None
    source: str
    tokens: int
    scores: dict[str, float | None]  # The model's, and the signals that the build orders by.
    excerpt: str  # It ends in an ellipsis if the text goes on.
    match: str | None  # What a contaminated document repeats.


@dataclass(frozen=True)
class Findings:
    """All that goes into a build's report."""

    manifest: Manifest
    verdicts: list[Verdict]
    easy_ends: dict[str, str]  # By signal, where it has one.
    signals: dict[str, Array]  # Of a sample of the training documents.
    tokens: Array  # The training tokens that each of those stands for.
    basis: str  # Says what the sample is.
    planned_mix: dict[str, list[float]]  # For each band of ease, its share of each step.
    ranked: bool  # Ease is a rank, and not the model's score.
    dumps: list[Portion]
    sites: list[Portion]
    moments: list[tuple[str, Shard, list[Example]]]  # Early, middle and late.
    left_out: dict[str, list[Example]]  # By side.
