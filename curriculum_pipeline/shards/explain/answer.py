"""What `explain` answers, which is also its JSON."""

from pydantic import BaseModel

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.shards.lineage import Provenance, Runs

Signals = dict[str, float | None]


class Document(BaseModel):
    """One appearance of a document, or a document that has none. A null is something that the folder does not know."""

    doc_id: str | None = None
    source: str | None = None
    row: int | None = None
    byte_offset: int | None = None
    url: str | None = None
    dump: str | None = None
    part: int
    split: str
    copies: int = 0
    scores: Signals = {}
    tokens: int
    shard: str | None = None  # The one in which it starts.
    offset: int | None = None
    batch: int | None = None
    step: int | None = None
    curriculum_stage: str | None = None
    chance: float | None = None  # That the plan gave it of this step.
    why: str
    scoring_run: str | None = None
    text: str | None = None
    character: int | None = None  # Where in the text the token that was asked for is.
    intact: bool | None = None  # Whether the shard still holds what the build put there.


class ShardFacts(BaseModel):
    file: str
    step: int | None
    curriculum_stage: str | None
    tokens: int
    documents: int
    first_batch: int | None
    batches: int
    mean_signals: Signals
    run: str | None


class Explanation(BaseModel):
    format_version: int = 1
    subject: str
    schedule: str
    signal: str
    seed: int
    corpus_means: Signals
    shards: list[ShardFacts]
    found: int  # `documents` has at most `limit` of them.
    documents: list[Document]
    model: str
    model_digest: str
    rubric: Rubric
    classifier: Provenance | None
    runs: Runs  # Only those behind these shards and documents.
    notes: list[str]
