"""The classifier and the tokenizers that a command's settings name."""

import uuid
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import xxhash

from curriculum_pipeline.classifier.fasttext_file import is_fasttext
from curriculum_pipeline.classifier.fasttext_model import FastTextModel
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.config import BuildSettings, ScoreSettings
from curriculum_pipeline.corpus.pieces import Reading
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.signals.choice import Term, parse_signal
from curriculum_pipeline.stages.pinned import Choice, choose
from curriculum_pipeline.storage import home, key_of, remembered_digest
from curriculum_pipeline.tokenizer import Tokenizer

GPT2 = ("gpt2", "openai-community/gpt2")


class Tools:
    """Only the settings travel to a worker, which loads the tools once and keeps them, with their warm caches."""

    def __init__(self, settings: ScoreSettings, identity: str | None = None, choice: Choice | None = None) -> None:
        self.settings = settings
        self.home = home()
        self._choice = choice
        self.identity = identity or uuid.uuid4().hex
        self._tokenizers: dict[tuple[str, str | None], Tokenizer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self.settings, self.identity, self.choice)

    @cached_property
    def choice(self) -> Choice:
        """Made once, so that a distillation that ends meanwhile cannot change the model under a build."""
        return self._choice or choose(self.settings.model)

    @property
    def model_path(self) -> Path:
        return self.choice.path

    @cached_property
    def classifier(self) -> Classifier | FastTextModel:
        path, label = self.model_path, self.settings.model_label
        if is_fasttext(path):
            return FastTextModel(path, label, Classifier.load(BUNDLED).tokenizer)
        classifier = Classifier.load(path)
        if label is not None:
            raise UserError(f"--model-label is for a fastText --model, which {self.choice} is not. Leave it out.")
        return classifier

    @cached_property
    def classifier_digest(self) -> str:
        if isinstance(self.classifier, FastTextModel):
            return key_of(remembered_digest(self.model_path), self.classifier.label)[:16]
        return xxhash.xxh3_64_hexdigest(self.model_path.read_bytes())

    @property
    def tokenizer(self) -> Tokenizer:
        """The output's."""
        return self._tokenizer(self.settings.tokenizer or self.settings.input_tokenizer, self.settings.end_of_text)

    @cached_property
    def reading(self) -> Reading:
        name = self.settings.input_tokenizer
        source = self.tokenizer if self.settings.tokenizer in (None, name) else self._tokenizer(name, None)
        columns = tuple(term.name for term in self.own_terms if term.kind == "column")
        return Reading(self.settings.text_field, source, columns)

    @cached_property
    def terms(self) -> list[Term]:
        """Of the signal that a build orders by."""
        if not isinstance(self.settings, BuildSettings):
            return []
        rubric = self.classifier.rubric
        return parse_signal(self.settings.signal or STRATEGIES[self.settings.schedule].signal or rubric.name, rubric)

    @property
    def own_terms(self) -> list[Term]:
        return list({term.name: term for term in self.terms if term.kind in ("column", "function")}.values())

    def for_text_in(self, field: str | None) -> "Tools":
        """The same tools, for files that have none of the corpus's other columns."""
        if not (field or self.own_terms):
            return self
        values = {name: getattr(self.settings, name) for name in ScoreSettings.model_fields}
        values["text_field"] = field or self.settings.text_field
        return Tools(ScoreSettings(**values), choice=self.choice)

    def _tokenizer(self, name: str, end_of_text: str | None) -> Tokenizer:
        if (name, end_of_text) not in self._tokenizers:
            if name in GPT2:  # The bundled model carries it, so the defaults need no network.
                carrier = self.classifier if self.model_path == BUNDLED else Classifier.load(BUNDLED)
                loaded = Tokenizer(GPT2[0], carrier.tokenizer.definition, end_of_text)
            else:
                loaded = Tokenizer.load(name, end_of_text)
            self._tokenizers[name, end_of_text] = loaded
        return self._tokenizers[name, end_of_text]


@lru_cache(maxsize=3)
def _in_worker(settings: ScoreSettings, identity: str, choice: Choice) -> Tools:
    return Tools(settings, identity, choice)
