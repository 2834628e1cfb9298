"""Settings. Each is declared once here; the flags, the config file, the launchpad and the reference come from it."""

import difflib
import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage.places import Place, place

Model = TypeVar("Model", bound=BaseModel)
SAMPLE = "sample:"  # As an input, it names the bundled corpus.
UNITS = {"": 1, "K": 10**3, "M": 10**6, "B": 10**9, "G": 10**9, "T": 10**12}


def _parse_size(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:[,_]\d{3})*(?:\.\d+)?(?:E\+?\d\d?)?) ?([KMBGT]?)", value.strip().upper())
    if not match:
        raise ValueError(f"{value!r} is not a size such as 524288, 100M or 2.5B")
    return Decimal(match[1].replace(",", "")) * UNITS[match[2]]


def _parse_share(value: object) -> object:
    try:
        share = float(Decimal(str(value).removesuffix("%")) / (100 if str(value).endswith("%") else 1))
    except ArithmeticError:
        share = 0
    if not 0 < share <= 1:
        raise ValueError(f"{value!r} is not a share above 0 and up to 100%, such as 10% or 0.1")
    return share


def _parse_place(value: object) -> Place:
    if not isinstance(value, str | Place):
        raise ValueError(f"{value!r} is not a path or an s3:// address")
    try:
        return place(value)
    except UserError as error:
        raise ValueError(str(error).rstrip(".")) from error


def listed(value: object) -> object:
    return [value] if isinstance(value, str | Place) else value


Size = Annotated[int, Field(gt=0), BeforeValidator(_parse_size)]
Share = Annotated[float, BeforeValidator(_parse_share)]
Paths = Annotated[tuple[Path, ...], BeforeValidator(listed)]
Location = Annotated[Place, PlainValidator(_parse_place), PlainSerializer(str), WithJsonSchema({"type": "string"})]
Locations = Annotated[tuple[Location, ...], BeforeValidator(listed)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="after")
    @classmethod
    def _is_no_address(cls, value: object) -> object:
        """A setting that takes only a path would otherwise make a local folder named `s3:`."""
        for path in value if isinstance(value, tuple) else [value]:
            if isinstance(path, Path) and path.parts[:1] in (("s3:",), ("hf:",)):
                raise ValueError("takes a local path here. Where an address is allowed, give it as text, not as a Path")
        return value


class ReadSettings(Options):
    """What every command that reads a corpus takes."""

    inputs: Locations = Field(
        min_length=1,
        description="Files, folders or globs of Parquet, JSONL, JSON, llm.c .bin, WET, Arrow, CSV, TSV, .txt, .md or "
        ".py: local, s3:// or hf://. `sample:` is the bundled corpus.",
    )
    text_field: str = Field("text", description="The column or field that holds the text.")
    skip_bad_records: bool = Field(False, description="Go on without damaged records, and list them.")
    input_tokenizer: str = Field("gpt2", description="The tokenizer that made any .bin input.")
    end_of_text: str | None = Field(
        None, description="The token that separates documents. By default, the tokenizer's own end of text."
    )
    workers: int | None = Field(
        None, ge=1, description="Worker processes. By default, as many as the cores and the free memory allow."
    )


class ScoreSettings(ReadSettings):
    out: Location = Field(description="The JSONL file to write.")
    model: Path | None = Field(
        None, description="A classifier's file, or `bundled`. By default the last one distilled here, else the bundled."
    )
    model_label: str | None = Field(
        None, description="If the model is a fastText .bin or .ftz: the label whose probability is the score."
    )
    tokenizer: str | None = Field(
        None,
        description="A Hugging Face tokenizer, by name or file. By default, the input tokenizer, which is GPT-2's.",
    )
    store: Location | None = Field(
        None, description="Where tokens and scores are kept: a folder or s3://. CURRICULUM_STORE, else CURRICULUM_HOME."
    )

    @property
    def model_bytes(self) -> int:
        """Each worker holds a copy of the model."""
        return self.model.stat().st_size if self.model and self.model.is_file() else 0


ScheduleName = Literal["anneal", "resample", "random", "sorted", "pacing", "interleaved", "stages", "hybrid", "warmup"]
SCHEDULES_OF = {
    "pacing": ["pacing"],
    "no_repeats": ["resample"],
    "sweeps": ["interleaved"],
    "stages": ["stages", "hybrid"],
    "bands": ["stages", "hybrid"],
}


class OrderSettings(Options):
    """What decides which documents are trained on, and in what order. `None` leaves a value to the build."""

    schedule: ScheduleName = Field("anneal", description=f"One of {', '.join(get_args(ScheduleName))}.")
    signal: str | None = Field(
        None,
        description="What is easy: a signal's name, COLUMN:high, FILE.py:FUNCTION:low, or a mix such as 2*mtld+tokens. "
        "By default the model's score, or Flesch for `warmup`.",
    )
    steps: int | None = Field(
        None, ge=1, le=10_000, description="Steps of the curriculum, a shard each. 50, or fewer for a small corpus."
    )
    batch_tokens: Size | None = Field(
        None, description="Tokens in one of the trainer's batches. 524,288, or fewer for a small corpus."
    )
    tokens: Size | None = Field(
        None, description="The budget: how many tokens the trainer will read, such as 2.5B. By default, all of them."
    )
    alpha: float = Field(4, ge=0, le=50, description="How strongly the first steps favour easy text. 0 is a shuffle.")
    fade: float = Field(0.3, gt=0, le=0.8, description="The share of the run over which that preference fades.")
    junk_factor: float = Field(
        0.25, ge=0.01, le=1, description="What certain junk multiplies a document's ease by. 1 ignores junk."
    )
    no_repeats: bool = Field(False, description="For `resample`: draw without replacement.")
    pacing: Literal["linear", "sqrt", "quadratic"] | None = Field(
        None, description="For `pacing`: linear (the default), sqrt or quadratic."
    )
    sweeps: int | None = Field(None, ge=1, description="For `interleaved`: how many sweeps. By default 5.")
    stages: str | None = Field(
        None,
        description="For `stages` and `hybrid`: shares of the tokens (by default 30/40/30), `tertiles` or `bands`.",
    )
    bands: str | None = Field(None, description="For `--stages bands`: the signal's two edges, such as 60/30.")
    min_score: float | None = Field(None, description="Leave out documents that the model scores lower.")
    top: Share | None = Field(None, description="Keep only the best-scored share of the tokens, such as 10%.")
    drop_junk: bool = Field(False, description="Leave out documents that are more likely junk than not.")
    dedupe: bool = Field(False, description="Keep only one of each set of exact copies.")
    keep_near_copies: bool = Field(False, description="Train on edited copies of validation documents too.")
    holdout: float | None = Field(
        None, ge=0, lt=1, description="The share held out for validation. By default 0.005, and at most 10M tokens."
    )
    seed: int = Field(42, ge=0, lt=2**63, description="Seeds the sample, the hold-out and the order.")

    @model_validator(mode="after")
    def _fit_the_schedule(self) -> Self:
        for name, schedules in SCHEDULES_OF.items():
            if getattr(self, name) and self.schedule not in schedules:
                raise ValueError(f"--{name.replace('_', '-')} goes with --schedule {' or '.join(schedules)}")
        if self.band_edges and self.stages != "bands":
            raise ValueError("--bands goes with --stages bands")
        if min(self.stage_shares) < 0.001:
            raise ValueError("--stages: each share must be at least a thousandth of their sum")
        return self

    @property
    def stage_shares(self) -> list[float]:
        parts = [1.0] * 3 if self.stages in ("tertiles", "bands") else _numbers("stages", self.stages or "30/40/30")
        return [part / (sum(map(abs, parts)) or 1) for part in parts]

    @property
    def band_edges(self) -> list[float] | None:
        return _numbers("bands", self.bands) if self.bands else None

    @property
    def with_replacement(self) -> bool:
        return self.schedule == "resample" and not self.no_repeats

    @property
    def removes(self) -> bool:
        return bool(self.top or self.drop_junk or self.dedupe or self.min_score is not None)

    @property
    def strict(self) -> bool:
        return self.schedule == "sorted"


def _numbers(flag: str, text: str) -> list[float]:
    count, example = {"stages": (3, "30/40/30, `tertiles` or `bands`"), "bands": (2, "60/30")}[flag]
    parts = [part.strip() for part in text.split("/" if "/" in text else ",")]
    if len(parts) != count or not all(re.fullmatch(r"-?\d*\.?\d+", part) for part in parts):
        raise ValueError(f"--{flag} takes {count} numbers such as {example}, not {text!r}")
    return list(map(float, parts))


class BuildSettings(OrderSettings, ScoreSettings):
    out: Location = Field(description="The folder to write: local or s3://.")
    format: Literal["llmc", "parquet", "jsonl", "megatron", "nanotron"] = Field(
        "llmc", description="Of the shards. Tokens: llmc, megatron or nanotron. Text with scores: parquet or jsonl."
    )
    val: Locations = Field(
        (), description="Your own validation set, instead of a hold-out. It is kept out of training."
    )
    decontaminate: Locations = Field((), description="Benchmark items. A document that contains one is left out.")
    decontaminate_field: str | None = Field(None, description="The field that holds an item. By default --text-field.")
    overwrite: bool = Field(False, description="Replace a different finished build in the output folder.")
    ray: str | None = Field(None, description="Do the work on this Ray cluster: `auto`, HOST:PORT or ray://HOST:PORT.")

    @property
    def order(self) -> OrderSettings:
        return OrderSettings(**{name: getattr(self, name) for name in OrderSettings.model_fields})


class PlanSettings(BuildSettings):
    out: Location = Field(Path("out"), description="The folder that a build would write. It is not touched.")


class TrainSettings(Options):
    inputs: Paths = Field(min_length=1, description="Labelled documents in JSONL, JSON, Parquet, Arrow, CSV or TSV.")
    out: Path = Field(description="The model file to write.")
    rubric: str | None = Field(
        None,
        description="What the labels mean: a shipped rubric's name, or a YAML file. By default, their fields tell.",
    )
    char_ngrams: bool = Field(False, description="Give a quality model character 3-to-5-grams as features too.")
    max_documents: Size | None = Field(
        None, description="Train on a seeded sample of this many. For a quality model 100,000, or 20,000 with n-grams."
    )
    text_field: str = Field("text", description="The field that holds the text.")
    seed: int = Field(42, ge=0, lt=2**31, description="Seeds the split and the training.")


def read_yaml(path: Path) -> dict[str, Any]:
    with blame(path, "cannot read it", OSError):
        content = path.read_bytes()
    try:
        values = yaml.safe_load(content)
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise UserError(f"{path}: expected lines of `name: value`.")
    return values or {}


def validated(model: type[Model], values: dict[str, Any], place: object) -> Model:
    """Make a model from a user's values, or name each value that is wrong."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            name = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                nearest = difflib.get_close_matches(name, model.model_fields, 1, 0)[0]
                problems.append(f"`{name}` is not a setting. Did you mean `{nearest}`?")
            else:
                message = problem["msg"].removeprefix("Value error, ")
                problems.append(f"`{name}`: {message}." if name else f"{message}.")
        raise UserError(f"{place}: {' '.join(problems)}") from error
