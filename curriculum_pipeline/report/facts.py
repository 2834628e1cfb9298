"""What a build's report and its steps' profiles both show. Their strings come from the corpus: show them as text."""

from dataclasses import dataclass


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
