"""One build's stages, in the order in which the assets call them. They hand on their results through files."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.schedule.placement import Documents, Schedule
from curriculum_pipeline.shards.manifest import (
    File,
    Input,
    Manifest,
    ModelUsed,
    Shard,
    TokenizerUsed,
    scores_name,
    sha256,
)
from curriculum_pipeline.shards.output import Output
from curriculum_pipeline.shards.tables import score_column
from curriculum_pipeline.shards.verify import damaged_files
from curriculum_pipeline.shards.writer import Writer
from curriculum_pipeline.signals import measure
from curriculum_pipeline.stages import documents, scores
from curriculum_pipeline.stages.corpus import Corpus, Selection
from curriculum_pipeline.stages.grouping import Grouping, to_schedule
from curriculum_pipeline.stages.inventory import Inventory, take_stock
from curriculum_pipeline.stages.origins import shown
from curriculum_pipeline.stages.plan import Plan
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import atomic, key_of
from curriculum_pipeline.workers import Workers

# Of the schedule and the shards. Raise it whenever the same scores would give other bytes.
VERSION = 1


def _warm(tools: Tools, to_read: bool) -> None:
    """Have a worker load its libraries and kernels while its parent loads Dagster."""
    empty = Ragged.from_texts([""])
    measure(empty)
    _ = tools.classifier, tools.tokenizer.size, pa.array([0])
    if to_read:
        tools.tokenizer.encode(empty)


class Build:
    def __init__(self, settings: BuildSettings, workers: Workers) -> None:
        self.settings, self.workers = settings, workers
        self.tools = Tools(settings)
        self.output = Output(settings.out)

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.settings, self.tools, self.workers)

    @cached_property
    def model(self) -> ModelUsed:
        name = self.tools.choice.name
        return ModelUsed(name=name, digest=self.tools.classifier_digest, rubric=self.tools.classifier.rubric)

    @cached_property
    def tokenizer(self) -> TokenizerUsed:
        used = self.tools.tokenizer
        return TokenizerUsed(
            name=used.name,
            digest=used.digest,
            end_of_text=used.end_of_text,
            vocabulary_size=used.size,
            dtype="uint16" if used.dtype.itemsize == 2 else "uint32",
        )

    def admit(self, same_documents: Callable[[Manifest], bool] = lambda _: True) -> None:
        """Refuse to replace what should not be. Whether the documents differ is known only once they are read."""
        self.output.admit(self.settings.overwrite)
        if self.settings.overwrite or not (old := self.output.manifest()):
            return
        changes = [name for name, value in self.settings.order if getattr(old.settings, name) != value]
        changes += ["model"] * (old.model.digest != self.model.digest)
        changes += ["tokenizer"] * (old.tokenizer.digest != self.tokenizer.digest)
        if changes or not same_documents(old):
            raise UserError(
                f"{self.output.folder}: holds a finished build with different {', '.join(changes or ['input'])}. "
                "Replace it with --overwrite, or choose another --out."
            )

    def prepare(self) -> None:
        """Find what is wrong with the settings or the paths before anything is written, and start the workers."""
        _ = self.model, self.tokenizer
        self.admit()
        parts = self.corpus.select().parts
        unread = not all(documents.stored(self.tools, part) for part in parts)
        if unread or self.settings.overwrite or not self.output.manifest():
            self.workers.warm(partial(_warm, self.tools, unread), [part.size for part in parts])

    def each_part(self, stage: Callable[[Tools, Part], Path], parts: list[Part], label: str) -> list[Path]:
        return list(self.workers.map(partial(stage, self.tools), parts, [part.size for part in parts], label))

    # From here on, every part must have been scored.

    @cached_property
    def selection(self) -> Selection:
        return self.corpus.select()

    @cached_property
    def inventories(self) -> tuple[Inventory, Inventory]:
        training = take_stock(self.tools, self.selection.training)
        return training, take_stock(self.tools, self.selection.validation, len(training.parts))

    @cached_property
    def stream_key(self) -> str:
        training, validation = self.inventories
        return key_of(
            (documents.VERSION, scores.VERSION, VERSION),
            (sorted(training.digests.values()), list(validation.digests.values())),
            (self.settings.order.model_dump(), self.model.digest, self.tokenizer.digest, self.tokenizer.end_of_text),
        )

    @cached_property
    def key(self) -> str:
        results = [part.scores.stem for inventory in self.inventories for part in inventory.parts]
        return key_of(self.stream_key, results, [item.model_dump() for item in self._inputs()])

    @property
    def staging(self) -> Path:
        return self.output.staging(self.key)

    def finished(self) -> Manifest | None:
        """The manifest of this very build, if the output already holds it undamaged."""
        old = self.output.manifest()
        return old if old and old.key == self.key and not damaged_files(self.output.folder, old) else None

    def schedule(self) -> Plan:
        """Give every document its step, and have each part write its documents grouped by step."""
        self._admit_fully()
        training, validation = self.inventories
        split = self.corpus.split(self.selection)

        def parts() -> Iterator[Documents]:
            for part in training.parts:
                columns = part.columns()
                yield to_schedule(part, columns, split.sides(columns), self.model.rubric)

        if not any(len(part.lengths) for part in parts()):
            raise UserError(self._why_empty())
        if self.corpus.validation and not any(part.columns()["tokens"].any() for part in validation.parts):
            raise UserError(f"{self.corpus.validation[0].path}: the validation set holds no documents.")
        schedule = Schedule.make(parts, self.settings.order)
        self.output.clear_staging()
        every = training.parts + validation.parts
        grouping = Grouping(self.tools, split, schedule, self.staging, len(training.parts))
        grouped = list(self.workers.map(grouping, every, [part.size for part in every], "ordering"))
        slots, sides = (np.stack(counts) for counts in zip(*grouped, strict=True))
        plan = Plan(schedule.layout, self.settings.fade, slots[:, 0], slots[:, 1].sum(axis=0), sides.sum(axis=0))
        plan.save(self.staging)
        return plan

    def write_shards(self, steps: Collection[int]) -> Iterator[Shard]:
        """The validation file goes with the last step."""
        plan = Plan.load(self.staging)
        cuts = [cut for cut in plan.cuts() if (plan.layout.steps - 1 if cut.step is None else cut.step) in steps]
        writer = Writer(self.staging, plan.layout, self.tokenizer, score_column(self.model.rubric))
        sizes = [(cut.stop - cut.start) * self.tools.tokenizer.dtype.itemsize for cut in cuts]
        for shard in self.workers.map(writer, cuts, sizes, "writing"):
            with atomic(self.staging / f"{shard.file}.json") as draft:
                draft.write_text(shard.model_dump_json())
            yield shard

    def manifest(self) -> Manifest:
        """That of the build in the staging folder."""
        plan, shards = Plan.load(self.staging), []
        for cut in plan.cuts():
            if not (entry := self.staging / f"{cut.file}.json").exists():
                raise UserError(f"{cut.file} has not been written yet. Materialize every step of `shards` first.")
            shards.append(Shard.model_validate_json(entry.read_bytes()))
        names = [scores_name(part.number) for part in self.inventories[0].parts]
        return Manifest(
            key=self.key,
            stream_key=self.stream_key,
            settings=self.settings.order,
            text_field=self.settings.text_field,
            batch_tokens=plan.layout.batch_tokens,
            batches=plan.layout.batches,
            tokens=plan.layout.tokens,
            sampled_share=self.selection.share,
            corpus=plan.corpus,
            model=self.model,
            tokenizer=self.tokenizer,
            inputs=self._inputs(),
            steps=plan.steps(),
            shards=shards[: plan.layout.shards],
            validation=next(iter(shards[plan.layout.shards :]), None),
            scores=[File(file=name, sha256=sha256(self.staging / name)) for name in names],
        )

    def publish(self, manifest: Manifest) -> None:
        with self.output.locked():
            self._admit_fully()
            self.output.publish(manifest)

    def _admit_fully(self) -> None:
        self.admit(lambda old: old.stream_key == self.stream_key)

    def _inputs(self) -> list[Input]:
        training, validation = self.inventories
        return [
            Input(
                path=(path := shown(source.path)),
                format=source.format,
                bytes=source.size,
                role="train" if inventory is training else "validation",
                documents_read=inventory.counts[path],
                digest=f"{inventory.digests[path]:016x}" if path in inventory.digests else None,
                leading_tokens_left_out=self.corpus.left_out.get(source.path, 0),
            )
            for inventory, sources in ((training, self.corpus.training), (validation, self.corpus.validation))
            for source in sources
        ]

    def _why_empty(self) -> str:
        place, parts = ", ".join(map(str, self.settings.inputs)), self.inventories[0].parts
        if any(part.columns()["tokens"].any() for part in parts):
            return f"{place}: every document is in the validation set. Check --val and --holdout."
        if self.corpus.left_out:
            return f"{place}: the corpus is empty: it has no end-of-text token. Check --input-tokenizer."
        return f"{place}: the corpus is empty: no document has any text."
