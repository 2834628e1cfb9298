"""The classifier and the tokenizers that a command's settings name."""

import uuid
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import xxhash

from curriculum_pipeline.classifier.fasttext_file import is_fasttext
from curriculum_pipeline.classifier.fasttext_model import FastTextModel
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.config import BuildSettings, ScoreSettings
from curriculum_pipeline.corpus.pieces import Reading
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.signals.choice import Term, parse_signal
from curriculum_pipeline.stages.pinned import Choice, choose
from curriculum_pipeline.storage import Place, key_of, remembered_digest
from curriculum_pipeline.storage.cache import fetched
from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline.storage.sealed import damaged
from curriculum_pipeline.storage.store import Store
from curriculum_pipeline.tokenizer import Tokenizer

GPT2 = ("gpt2", "openai-community/gpt2")
MODEL = "--model"


class Tools:
    """Only the settings travel to a worker, which loads the tools once and keeps them, with their warm caches."""

    def __init__(self, settings: ScoreSettings, choice: Choice | None = None, identity: str | None = None) -> None:
        self.store = Store(settings.store)
        self.settings = settings.model_copy(update={"store": self.store.root})
        self._choice = choice
        self._carried: dict[str, Place] = {}
        self.just_read: Place | None = None  # The table of the part whose tokens this process wrote last.
        self.identity = identity or uuid.uuid4().hex
        self._tokenizers: dict[tuple[str, str | None], Tokenizer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self.settings, self.choice, self.identity, tuple(self._carried.items()))

    def carry(self) -> None:
        """Put the user's model, tokenizers and signal files in the store, for workers on other machines."""
        files = {MODEL: self.choice.path} if self.choice.origin != "bundled" else {}
        scripts = (term.name.rpartition(":")[0] for term in self.own_terms if term.kind == "function")
        files |= {name: Path(name) for name in scripts if name.endswith(".py")}
        _ = self.tokenizer, self.reading
        contents = {name: used.definition.encode() for (name, _), used in self._tokenizers.items() if name not in GPT2}
        for name, path in files.items():
            with blame(path, "cannot read it", OSError):
                contents[name] = path.read_bytes()
        for name, content in contents.items():
            self._carried[name] = self.store.path("carried", xxhash.xxh3_128_hexdigest(content))
            if not self.store.has(self._carried[name]):
                write_bytes(self._carried[name], content)

    def carried(self, name: str) -> Path | None:
        """This machine's copy of a file that `carry` stored."""
        if not (stored := self._carried.get(name)):
            return None
        with suppress(FileNotFoundError):
            if remembered_digest(path := fetched(stored)) == stored.name:
                return path
        raise damaged(stored)

    @cached_property
    def choice(self) -> Choice:
        """Made once, so that a distillation that ends meanwhile cannot change the model under a build."""
        return self._choice or choose(self.settings.model)

    @property
    def model_path(self) -> Path:
        return BUNDLED if self.choice.origin == "bundled" else self.carried(MODEL) or self.choice.path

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
        return Reading(self.settings.text_field, source, columns, self.settings.skip_bad_records)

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
        tools = Tools(ScoreSettings(**values), self.choice)
        tools._carried = self._carried
        return tools

    def _tokenizer(self, name: str, end_of_text: str | None) -> Tokenizer:
        if (name, end_of_text) not in self._tokenizers:
            if name in GPT2:  # The bundled model carries it, so the defaults need no network.
                carrier = self.classifier if self.model_path == BUNDLED else Classifier.load(BUNDLED)
                loaded = Tokenizer(GPT2[0], carrier.tokenizer.definition, end_of_text)
            else:
                loaded = Tokenizer.load(str(self.carried(name) or name), end_of_text)
            self._tokenizers[name, end_of_text] = loaded
        return self._tokenizers[name, end_of_text]


@lru_cache(maxsize=3)
def _in_worker(settings: ScoreSettings, choice: Choice, identity: str, carried: tuple[tuple[str, Place], ...]) -> Tools:
    tools = Tools(settings, choice, identity)
    tools._carried = dict(carried)
    return tools
