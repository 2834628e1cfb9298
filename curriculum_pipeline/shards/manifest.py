"""`manifest.json`, which commits an output: what went in, and what each file holds."""

import hashlib
import re
from typing import TYPE_CHECKING, Annotated, Literal, Self

import orjson
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.shards.formats import FORMATS, Format, ShardFormat
from curriculum_pipeline.storage import Place, atomic
from curriculum_pipeline.storage.files import mapped

if TYPE_CHECKING:
    from curriculum_pipeline.schedule.layout import Layout

MANIFEST = "manifest.json"
FORMAT, VERSION = "curriculum-pipeline", 2
TABLE_METADATA = {"curriculum_format_version": str(VERSION)}
TOKENIZER, PHASES = "curr_tokenizer.json", "curr_phases.txt"
Role = Literal["train", "validation", "benchmark"]
SUFFIXES = sorted({suffix for kind in FORMATS.values() for suffix in (kind.suffix, *kind.beside)})
NAMES = (
    rf"(curr_train|curr_val|validation/curr_val)_\d+({'|'.join(map(re.escape, SUFFIXES))})",
    r"(scores|order|ids)/\w+-\d+\.parquet",
    *map(re.escape, (TOKENIZER, PHASES)),
)
# Files are deleted by these names, so none may lead out of the folder.
FileName = Annotated[str, Field(pattern=f"^({'|'.join(NAMES)})$")]


def order_name(shard: str) -> str:
    return f"order/{shard.rpartition('curr_')[2].partition('.')[0].replace('_', '-')}.parquet"


def scores_name(part: int) -> str:
    return f"scores/part-{part:06d}.parquet"


def ids_name(part: int) -> str:
    return f"ids/part-{part:06d}.parquet"


def sha256(path: Place) -> str:
    return hashlib.sha256(mapped(path, whole=True)).hexdigest()


class File(BaseModel):
    file: FileName
    sha256: str


def put(folder: Place, name: str, *pieces: bytes | memoryview) -> File:
    digest = hashlib.sha256()
    with atomic(folder / name) as draft, draft.open("wb") as file:
        for piece in pieces:
            digest.update(piece)
            file.write(piece)
    return File(file=name, sha256=digest.hexdigest())


class Scores(File):
    ids: File | None = None  # A hash of each row's id. Format 1 has none.

    @property
    def files(self) -> list[File]:
        return [self, *filter(None, [self.ids])]


class Shard(File):
    bytes: int | None = None  # Format 1 does not say.
    step: int | None
    curriculum_stage: str | None
    start: int  # In the joined stream.
    tokens: int
    batches: int
    documents: int  # That start in it.
    mean_signals: dict[str, float | None]
    order: File
    beside: list[File] = []  # Its format's index and the like.

    @property
    def files(self) -> list[File]:
        return [self, self.order, *self.beside]


class Span(BaseModel):
    curriculum_stage: str
    start: int
    tokens: int
    documents: int
    mean_signals: dict[str, float | None]


class Step(Span):
    step: int


class Stage(Span):
    first_step: int
    last_step: int


class Count(BaseModel):
    documents: NonNegativeInt
    tokens: NonNegativeInt


class Input(BaseModel):
    path: str
    format: str
    bytes: int
    role: Role
    documents_read: int
    digest: str | None  # Of those documents.
    leading_tokens_left_out: int


class ModelUsed(BaseModel):
    name: str
    digest: str
    rubric: Rubric


class TokenizerUsed(BaseModel):
    name: str
    digest: str
    end_of_text: int
    vocabulary_size: int
    dtype: Literal["uint16", "uint32"]


class Outline(BaseModel):
    """What a schedule makes of a corpus, before any shard is cut."""

    settings: OrderSettings
    signal: str
    batch_tokens: PositiveInt
    batches: PositiveInt
    tokens: PositiveInt
    shards_per_step: PositiveInt
    sampled_share: float
    corpus: dict[str, Count]
    repeats: Count
    misses: Count
    corpus_means: dict[str, float | None]
    run_means: dict[str, float | None]
    null_shares: dict[str, float]
    stages: list[Stage]
    steps: list[Step] = Field(min_length=1)

    @property
    def layout(self) -> "Layout":
        from curriculum_pipeline.schedule.layout import Layout  # It brings numba, which readers do without.

        return Layout(len(self.steps), self.batch_tokens, self.shards_per_step, self.tokens)


class Header(BaseModel):
    format: str = FORMAT
    format_version: int = VERSION
    key: str  # Of everything in the folder.
    stream_key: str  # Of the shards alone, which do not depend on paths or ids.


class Manifest(Outline, Header):
    shard_format: ShardFormat = "llmc"
    text_field: str
    model: ModelUsed
    tokenizer: TokenizerUsed
    inputs: list[Input]
    short_benchmark_items: int
    skipped_records: int = 0
    skipped: list[str] = []  # The first of them, each as `file, line: cause`.
    shards: list[Shard]
    validation: Shard | None
    scores: list[Scores] = Field(min_length=1)
    extras: list[File] = []  # The tokenizer, unless it is the bundled one, and Megatron's phases.

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        in_a_row = all(shard.file == self.kind.shard_name(number) for number, shard in enumerate(self.shards))
        if not in_a_row or len(self.shards) != len(self.steps) * self.shards_per_step:
            raise ValueError("its shards are not numbered in a row, with as many for each step")
        return self

    @property
    def kind(self) -> Format:
        return FORMATS[self.shard_format]

    @property
    def every_shard(self) -> list[Shard]:
        return [*self.shards, *filter(None, [self.validation])]

    @property
    def files(self) -> list[File]:
        entries: list[Shard | Scores] = [*self.every_shard, *self.scores]
        return [*(file for entry in entries for file in entry.files), *self.extras]

    def save(self, folder: Place) -> None:
        with atomic(folder / MANIFEST) as draft:
            draft.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Place) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise UserError(f"{path}: not found, so {folder} is not a finished build.")
        with blame(path, "damaged, or not the manifest of a build", OSError, ValueError, LookupError, TypeError):
            content = orjson.loads(path.read_bytes())
            if content["format"] == FORMAT and content["format_version"] > VERSION:
                raise UserError(f"{path}: is in format {content['format_version']}. Upgrade curriculum-pipeline.")
            try:
                return cls.model_validate(content)
            except ValidationError as error:
                problem = error.errors()[0]
                raise ValueError(f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()) from error
