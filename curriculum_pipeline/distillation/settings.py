"""The settings of `curriculum distill`. They hold no key, so they are safe in a run's configuration."""

from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from pydantic import Field, model_validator

from curriculum_pipeline.config import Locations, Paths, ReadSettings, Size, Strings, validated
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.endpoint import Endpoint, Labeler, Teacher
from curriculum_pipeline.labeling.limits import DEFAULT_MAX_COST, SearchSettings

Role = TypeVar("Role", bound=Endpoint)
Hop = Literal["sample", "teacher_labels", "labeler_prompt", "labeler_labels"]
HOPS: tuple[Hop, ...] = get_args(Hop)
TEACHER_DOCUMENTS = 3000
# With their defaults.
TEACHER, LABELER, SEARCH = Teacher.model_validate({}), Labeler.model_validate({}), SearchSettings.model_validate({})
OPTIONS = [name for name in Endpoint.model_fields if name not in ("model", "urls")]
PRICES = ("input_price", "output_price")


class DistillSettings(ReadSettings):
    out: Path = Field(description="The model file to write.")
    rubric: str = Field("learnability", description="What to judge: learnability, educational_value, or a YAML file.")
    teacher: str = Field(TEACHER.model, description="The strong model, by its name in LiteLLM.")
    teacher_url: Strings = Field((), description="The teacher's server. By default, its provider's.")
    labeler: str = Field(LABELER.model, description="The small model, by its name on its server.")
    labeler_url: Strings = Field(
        (), description=f"The labeler's server; repeat for several. By default, {LABELER.urls[0]}."
    )
    reflection_model: str | None = Field(None, description="Rewrites the labeler's prompt. By default, the teacher.")
    reflection_url: Strings = Field((), description="The reflection model's server. By default, the teacher's.")
    max_cost: float = Field(DEFAULT_MAX_COST, ge=0, description="Dollars for all hops and reruns on one sample.")
    no_gepa: bool = Field(False, description="Keep the labeler's starting prompt.")
    no_labeler: bool = Field(False, description="Train straight from the teacher's labels. This needs no GPU.")
    until: Hop | None = Field(
        None, description=f"Stop after a hop: {', '.join(HOPS)}. `sample` prints the cost and sends nothing."
    )
    force: bool = Field(False, description="Put the classifier in use even if it is worse than the present one.")

    teacher_documents: Size | None = Field(
        None, description=f"Documents for the teacher. By default {TEACHER_DOCUMENTS:,}, or all of --teacher-labels."
    )
    labeler_documents: Size = Field(200_000, description="Further documents for the labeler.")
    keep_sample: bool = Field(False, description="Keep this model's last sample, though the corpus has changed.")
    new_sample: bool = Field(False, description="Take new files in, though the last distillation is unfinished.")
    val: Locations = Field((), description="Your own validation set, as for `build`. It is kept out of the sample.")
    holdout: float | None = Field(None, ge=0, lt=1, description="As for `build`. It is kept out of the sample.")
    seed: int = Field(42, ge=0, lt=2**63, description="Seeds the sample, the hold-out, GEPA and the training.")

    sample: Path | None = Field(None, description="Another distillation's sample.parquet, instead of a new draw.")
    teacher_labels: Path | None = Field(
        None, description="Labels instead of the teacher's: JSONL as for `train`, or a sheet of this sample."
    )
    prompt: Path | None = Field(
        None, description="The labeler's starting prompt: text, or a saved prompt's JSON. By default, the rubric."
    )
    labeler_labels: Paths = Field((), description="Labels instead of the labeler's: JSONL as for `train`.")

    gepa_rounds: int = Field(SEARCH.rounds, ge=1, description="Rewrites of the prompt to try.")
    max_prompt_chars: int = Field(SEARCH.max_prompt_chars, ge=1, description="The longest prompt.")
    train_minutes: float = Field(10, ge=0, description="The time to plan for tuning the classifier. 0 fits it once.")
    teacher_option: Strings = Field((), description=f"NAME=VALUE; repeat for several. Names: {', '.join(OPTIONS)}.")
    labeler_option: Strings = Field((), description="The same for the labeler, such as in_flight=4.")
    reflection_option: Strings = Field((), description="The same for the reflection model, over the teacher's.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.no_labeler and (self.prompt or self.labeler_labels):
            raise ValueError("--no-labeler leaves no use for --prompt or --labeler-labels")
        if bool(self.sample) + self.keep_sample + self.new_sample > 1:
            raise ValueError("give only one of --sample, --keep-sample and --new-sample")
        # A password in an address must be refused before any run records it.
        _ = self.teacher_endpoint, self.labeler_endpoint, self.reflection_endpoint
        return self

    @property
    def asks_labeler(self) -> bool:
        return not (self.no_labeler or self.labeler_labels)

    def reaches(self, hop: Hop) -> bool:
        return self.until is None or HOPS.index(hop) <= HOPS.index(self.until)

    @property
    def teacher_endpoint(self) -> Teacher:
        return _endpoint(Teacher, "teacher", self.teacher, self.teacher_url, _options(self.teacher_option, "teacher"))

    @property
    def labeler_endpoint(self) -> Labeler:
        return _endpoint(Labeler, "labeler", self.labeler, self.labeler_url, _options(self.labeler_option, "labeler"))

    @property
    def reflection_endpoint(self) -> Teacher:
        model, options = self.reflection_model or self.teacher, _options(self.teacher_option, "teacher")
        if model != self.teacher:
            options = {name: value for name, value in options.items() if name not in PRICES}
        options |= _options(self.reflection_option, "reflection")
        return _endpoint(Teacher, "reflection", model, self.reflection_url or self.teacher_url, options)

    @property
    def search(self) -> SearchSettings:
        rounds = 0 if self.no_gepa else self.gepa_rounds
        return SEARCH.model_copy(
            update={"rounds": rounds, "max_prompt_chars": self.max_prompt_chars, "seed": self.seed}
        )


def _options(words: tuple[str, ...], role: str) -> dict[str, str]:
    """A faulty one is not quoted, since it may be a key."""
    options = {name.strip().replace("-", "_"): value for name, _, value in (word.partition("=") for word in words)}
    if not set(options) <= set(OPTIONS):
        raise UserError(
            f"--{role}-option: expected NAME=VALUE with one of {', '.join(OPTIONS)}. Keys go in the environment."
        )
    return options


def _endpoint(kind: type[Role], role: str, model: str, urls: tuple[str, ...], options: dict[str, Any]) -> Role:
    return validated(kind, {"model": model, **({"urls": urls} if urls else {}), **options}, f"The {role} model")
