"""One build's stages, in the order in which the assets call them. They hand on their results through files."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Self, TypeVar

import pyarrow as pa
import xxhash

from curriculum_pipeline.cluster import Cluster
from curriculum_pipeline.config import BuildSettings, PlanSettings
from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.errors import UserError, naming_a_full_disk
from curriculum_pipeline.process import collecting_rarely
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.schedule.promises import Verdict
from curriculum_pipeline.schedule.rating import bands_of
from curriculum_pipeline.shards.formats import FORMATS, LLMC
from curriculum_pipeline.shards.manifest import VERSION as FOLDER_VERSION
from curriculum_pipeline.shards.manifest import (
    Manifest,
    ModelUsed,
    Outline,
    Shard,
    TokenizerUsed,
)
from curriculum_pipeline.shards.output import Output
from curriculum_pipeline.shards.tables import score_column
from curriculum_pipeline.shards.verify import damaged_files
from curriculum_pipeline.shards.writer import Writer
from curriculum_pipeline.signals import measure
from curriculum_pipeline.stages import documents, leaks, scheduling, scores, space, upkeep, writing
from curriculum_pipeline.stages.corpus import Arrivals, Corpus, Selection
from curriculum_pipeline.stages.extras import write_extras
from curriculum_pipeline.stages.inputs import describe_inputs
from curriculum_pipeline.stages.inventory import Inventories, take_stock
from curriculum_pipeline.stages.mending import discard_damaged
from curriculum_pipeline.stages.plan import Plan
from curriculum_pipeline.stages.report import write_report
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place, home, key_of
from curriculum_pipeline.storage.places import printable
from curriculum_pipeline.storage.sealed import Damaged, unsealed
from curriculum_pipeline.workers import WORKER_MEMORY, Workers

# Of the schedule and the shards. Raise it whenever the same scores would give other bytes.
VERSION = 1
MENDS = 3
Result = TypeVar("Result")
Stage = Callable[[Tools, Part], Place]
Lookup = Callable[[Tools, Part], Place | None]


def _warm(tools: Tools, to_read: bool) -> None:
    """Have a worker load its libraries and kernels while its parent loads Dagster."""
    empty = Ragged.from_texts([""])
    measure(empty)
    _ = tools.classifier, tools.tokenizer.size, pa.array([0])
    if to_read:
        tools.tokenizer.encode(empty)


def _apply(stage: Stage, task: tuple[Tools, Part]) -> Place:
    return stage(*task)


class Build:
    def __init__(self, settings: BuildSettings, workers: Workers, arrivals: Arrivals = ()) -> None:
        self.settings, self.workers, self.arrivals = settings, workers, arrivals
        self.tools = Tools(settings)
        self.output, self.kind = Output(settings.out), FORMATS[settings.format]

    @classmethod
    @contextmanager
    def open(cls, settings: BuildSettings, progress: bool = False, arrivals: Arrivals = ()) -> Iterator[Self]:
        """With the workers that the settings ask for."""

        def cluster() -> Cluster:
            written = [build.tools.store.root, *([] if isinstance(settings, PlanSettings) else [settings.out])]
            shared = [folder.resolve() for folder in written if isinstance(folder, Path)]
            return Cluster(str(settings.ray), shared, WORKER_MEMORY + settings.model_bytes)

        with Workers(settings.workers, progress, settings.model_bytes, cluster if settings.ray else None) as workers:
            build = cls(settings, workers, arrivals)
            folders = home(), build.tools.store.root, settings.out
            with collecting_rarely(), naming_a_full_disk(*(folder for folder in folders if isinstance(folder, Path))):
                yield build

    @cached_property
    def corpus(self) -> Corpus:
        if self.settings.ray:
            self.tools.carry()
        return Corpus(self.settings, self.tools, self.workers, self.arrivals)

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
        self.output.admit(self.settings.overwrite, self.kind)
        if self.settings.overwrite or not (old := self.output.manifest()):
            return
        changes = [name for name, value in self.settings.order if getattr(old.settings, name) != value]
        changes += ["model"] * (old.model.digest != self.model.digest)
        changes += ["tokenizer"] * (old.tokenizer.digest != self.tokenizer.digest)
        changes += ["format"] * (old.kind != self.kind)
        if changes or not same_documents(old):
            raise UserError(
                f"{self.output.folder}: holds a finished build with different {', '.join(changes or ['input'])}. "
                "Replace it with --overwrite, or choose another --out."
            )

    def prepare(self, publishing: bool = True) -> None:
        """Find what is wrong with the settings or the paths before anything is written, and start the workers."""
        _ = self.model, self.tokenizer, bands_of(self.tools.terms, self.settings)
        if publishing:
            self.admit()
        parts = self.mending(lambda: self.corpus.select().parts)
        unread = [part for part in parts if not documents.stored(self.corpus.tools_for(part), part)]
        writes = publishing and (self.settings.overwrite or not self.output.manifest())
        space.require_for_build(self.tools, unread, self.settings if writes else None, parts)
        if unread or writes:
            self.workers.warm(partial(_warm, self.tools, bool(unread)), [part.size for part in parts])

    def each_part(self, stage: Stage, stored: Lookup, parts: list[Part], label: str) -> list[Place]:
        """Each part's result. Only those that are not stored go to the workers."""
        tasks = [(self.corpus.tools_for(part), part) for part in parts]
        found = [stored(*task) for task in tasks]
        due = [task for task, path in zip(tasks, found, strict=True) if not path]
        made = iter(list(self.workers.map(partial(_apply, stage), due, [part.size for _, part in due], label)))
        return [path or next(made) for path in found]

    # From here on, every part must have been scored.

    @cached_property
    def selection(self) -> Selection:
        return self.corpus.select()

    @cached_property
    def inventories(self) -> Inventories:
        corpus, selection = self.corpus, self.selection
        return Inventories(
            take_stock(self.tools, selection.training),
            take_stock(corpus.validation_tools, selection.validation, len(selection.training)),
            take_stock(corpus.benchmark_tools, selection.benchmarks, len(selection.training + selection.validation)),
        )

    @cached_property
    def stream_key(self) -> str:
        training, validation, benchmarks = self.inventories
        return key_of(
            (documents.VERSION, scores.VERSION, leaks.VERSION, VERSION),
            (sorted(training.digests.values()), list(validation.digests.values()), sorted(benchmarks.digests.values())),
            sorted(xxhash.xxh3_128_hexdigest(unsealed(path)) for part in training.parts for path in part.scores[1:]),
            (self.settings.order.model_dump(), self.model.digest, self.tokenizer.digest, self.tokenizer.end_of_text),
            *[self.kind.name] * (self.kind != LLMC),  # Folders from before there were formats keep their key.
        )

    @cached_property
    def key(self) -> str:
        results = [part.scores[0].stem for part in self.inventories.parts]
        inputs = [item.model_dump() for item in describe_inputs(self.corpus, self.inventories)]
        return key_of(FOLDER_VERSION, self.stream_key, results, inputs)

    @property
    def staging(self) -> Place:
        return self.output.staging(self.key)

    def finished(self) -> Manifest | None:
        """The manifest of this very build, if the output already holds it undamaged."""
        old = self.output.manifest()
        if not old or old.key != self.key or self.output.lacks_companions() or damaged_files(self.output.folder, old):
            return None
        return old

    def preview(self) -> Outline:
        """What `schedule` would make, without touching the output."""
        return scheduling.preview(self)

    def schedule(self) -> Plan:
        """Give every document its step, and have each part write its documents grouped by step."""
        with self.output.locked():
            self._admit_fully()
            self.output.clear_staging(but=self.key)
            resumed = self.staging.is_dir()
            if not Plan.is_in(self.staging):
                scheduling.make_plan(self).save(self.staging)
            plan = Plan.load(self.staging)
            if resumed:
                writing.require_sound_tables(self.staging, plan, self.workers)
            return plan

    def write_shards(self, steps: Collection[int]) -> Iterator[Shard]:
        """The validation file goes with the last step."""
        plan, score_name = Plan.load(self.staging), score_column(self.model.rubric)
        strict, decoder = self.settings.strict, self.tools.classifier.tokenizer if self.kind.holds_text else None
        writer = Writer(self.staging, plan.parts, plan.layout, self.tokenizer, score_name, strict, self.kind, decoder)
        return writing.write_shards(writer, plan, steps, self.workers)

    def manifest(self) -> Manifest:
        """That of the build in the staging folder."""
        plan = Plan.load(self.staging)
        shards = writing.written_shards(self.staging, plan, self.workers)
        benchmarks = [part.documents for part in self.inventories.benchmarks.parts]
        return Manifest(
            **dict(plan.outline),
            key=self.key,
            stream_key=self.stream_key,
            shard_format=self.kind.name,
            text_field=self.settings.text_field,
            model=self.model,
            tokenizer=self.tokenizer,
            inputs=describe_inputs(self.corpus, self.inventories),
            short_benchmark_items=leaks.too_short_items(self.tools, benchmarks),
            skipped_records=sum(inventory.skipped_count for inventory in self.inventories),
            skipped=[printable(str(record)) for inventory in self.inventories for record in inventory.skipped],
            shards=shards[: plan.layout.shards],
            validation=next(iter(shards[plan.layout.shards :]), None),
            scores=plan.scores,
            extras=write_extras(self.staging, self.kind, self.tools.tokenizer, shards[: plan.layout.shards]),
        )

    def publish(self, manifest: Manifest, verdicts: Sequence[Verdict] = ()) -> None:
        with self.output.locked():
            self._admit_fully()
            write_report(self, manifest, verdicts)
            self.record_use()
            self.output.publish(manifest)

    def record_use(self) -> None:
        """Tell `collect` which stored results this output was made from."""
        files = [self.corpus.search(self.selection).path(not self.settings.keep_near_copies)]
        for part, scored in zip(self.selection.parts, self.inventories.parts, strict=True):
            files += upkeep.files_of(self.corpus.tools_for(part), part, scored)
        upkeep.record_use(self.tools.store, self.output.folder.resolve(), self.key, files)

    def mending(self, work: Callable[[], Result]) -> Result:
        """Do it. If it meets damaged working state, delete all that is damaged and do it again."""
        for _ in range(MENDS):
            with suppress(Damaged):
                return work()
            self._start_afresh()
            discard_damaged(self)
            self._start_afresh()
        return work()

    def _start_afresh(self) -> None:
        """Forget which results were seen to be stored, here and in the workers."""
        for name in ("corpus", "selection", "inventories", "stream_key", "key"):
            vars(self).pop(name, None)
        self.tools = Tools(self.settings, self.tools.choice)

    def _admit_fully(self) -> None:
        """Shards of text hold the documents' ids and URLs too, which the stream's key leaves out."""
        self.admit(lambda old: old.key == self.key if self.kind.holds_text else old.stream_key == self.stream_key)
