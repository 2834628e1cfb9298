"""The builds that a probe trains on, and the texts that it judges by."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from curriculum_pipeline.config import ReadSettings
from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.corpus.files import Source, discover
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.probe.records import HELD_OUT, VALIDATION
from curriculum_pipeline.probe.settings import Arm, ProbeSettings
from curriculum_pipeline.probe.vocabulary import Vocabulary
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.storage import atomic, home, key_of

Builder = Callable[..., object]  # Takes a build's settings as keywords, as `api.build` does.
HOLDOUT = 0.1  # Of the first build's sample. What the validation set does not need returns to training.
SPARE_TOKENS = 200  # For the one that each shard has beyond its batches.
TEXTS = ".texts"  # Hidden, so that it is not taken for input if the output lies in the corpus's folder.


def label(arm: Arm, seed: int) -> str:
    """For file names."""
    plain = re.fullmatch(r"[a-z-]+", arm.name)
    return f"{arm.name if plain else arm.settings['schedule'] + '-' + key_of(arm.name)[:8]}-{seed}"


class Builds:
    def __init__(self, settings: ProbeSettings, build: Builder) -> None:
        self.settings, self.preset, self._builder = settings, settings.recipe, build

    @cached_property
    def texts(self) -> dict[str, Path]:
        """They are pinned as files, since a hold-out would change with each build's seed."""
        discover([*self.settings.val, *self.settings.held_out], lambda _: False)  # A wrong name is told at once.
        texts = {VALIDATION: self._pin(VALIDATION, *self._sample)}
        if self.settings.held_out:
            # Validation files among the inputs would join this text.
            training = [source.path for source in self._sources if not source.is_validation]
            inputs = training if len(training) < len(self._sources) else self.settings.inputs
            built = self._build(HELD_OUT, inputs=inputs, tokens=self.preset.read_tokens, val=self.settings.held_out)
            texts[HELD_OUT] = self._pin(HELD_OUT, *built)
        return texts

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """From a random sample of the training text, and the same for every run."""
        folder, manifest = self._sample
        size = manifest.tokenizer.vocabulary_size
        counts = sum(np.bincount(llmc.open_tokens(folder / shard.file), minlength=size) for shard in manifest.shards)
        return Vocabulary.fold(np.asarray(counts), self.preset.classes)

    def of(self, arm: Arm, seed: int) -> tuple[Path, Manifest]:
        return self._build(
            label(arm, seed),
            **arm.settings,
            seed=arm.data_seed(seed),
            tokens=self.preset.tokens + max(SPARE_TOKENS, int(arm.settings.get("steps", 0))),
            batch_tokens=self.preset.read_tokens,
            val=[*(self.settings.val or [self.texts[VALIDATION]]), *self.settings.held_out],
        )

    @cached_property
    def _sources(self) -> list[Source]:
        own = self.settings.out.resolve(), home()
        return discover(
            self.settings.inputs, lambda path: isinstance(path, Path) and any(map(path.is_relative_to, own))
        )[0]

    @cached_property
    def _sample(self) -> tuple[Path, Manifest]:
        given = self.settings.val or any(source.is_validation for source in self._sources)
        return self._build(
            "sample",
            tokens=int(self.preset.validation_tokens / HOLDOUT),
            val=self.settings.val,
            holdout=None if given else HOLDOUT,
        )

    def _build(self, name: str, **own: Any) -> tuple[Path, Manifest]:
        folder = self.settings.out / "builds" / name
        shared = self.settings.model_dump(include={*ReadSettings.model_fields, "model", "seed"})
        self._builder(**shared | {"schedule": "random"} | own, out=folder, overwrite=True)
        return folder, Manifest.load(folder)

    def _pin(self, name: str, folder: Path, manifest: Manifest) -> Path:
        """The start of a build's validation set, in whole documents so that copies of each are found."""
        if not manifest.validation or manifest.validation.tokens <= self.preset.context:
            raise UserError(
                f"{self.settings.held_out[0] if name == HELD_OUT else (self.settings.val or self.settings.inputs)[0]}: "
                f"gives too little text to judge by: less than one sequence of {self.preset.context:,} tokens."
            )
        tokens, most = llmc.open_tokens(folder / manifest.validation.file), self.preset.validation_tokens
        later = np.flatnonzero(tokens[most:] == manifest.tokenizer.end_of_text)
        tokens = tokens[: most + later[0]] if len(later) else tokens
        path, content = (
            self.settings.out / TEXTS / f"{name}.bin",
            llmc.header(tokens.dtype, len(tokens)) + tokens.tobytes(),
        )
        # A file that is touched has to be read again by every build.
        if not (path.exists() and path.read_bytes() == content):
            with atomic(path) as draft:
                draft.write_bytes(content)
        return path
