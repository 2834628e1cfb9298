"""One distillation's hops, in the order in which the assets call them. They hand on their results through files."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from curriculum_pipeline.classifier import model as model_format
from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.distillation import asking, card, gate, given, tuning
from curriculum_pipeline.distillation.drawing import Drawing
from curriculum_pipeline.distillation.folder import Folder
from curriculum_pipeline.distillation.sample import PARTS, SPLITS, Sample
from curriculum_pipeline.distillation.settings import DistillSettings, Hop
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.corrections import apply_corrections
from curriculum_pipeline.labeling.endpoint import Endpoint
from curriculum_pipeline.labeling.estimate import Estimate, estimate_labeler, estimate_reflection, estimate_teacher
from curriculum_pipeline.labeling.evolve import Evolution, evolve_prompt
from curriculum_pipeline.labeling.judge import label_with_labeler, label_with_teacher
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline.storage import atomic, digest_of, key_of
from curriculum_pipeline.workers import Workers


@dataclass(frozen=True)
class Distilled:
    folder: Path  # Holds the result of each hop.
    spent: float  # Dollars, over all runs on this sample.
    classifier: Classifier | None  # Unless `until` stopped the chain.
    verdict: gate.Verdict | None


class Distillation:
    def __init__(self, settings: DistillSettings, workers: Workers, say: asking.Say) -> None:
        self.settings, self.workers, self.say = settings, workers, say
        self.folder = Folder(settings.out)
        self.rubric = Rubric.load(settings.rubric)
        # Whatever is wrong with the user's files should show before anything is paid for.
        self.given = given.Given(settings, self.rubric)
        self.classifier: Classifier | None = None
        self.verdict: gate.Verdict | None = None
        self._warned = False

    @cached_property
    def sample(self) -> Sample:
        return self.folder.sample()

    def draw_sample(self) -> Sample:
        """The only place where the pinned sample changes."""
        path, before = self.folder.sample_path, None
        with suppress(UserError):
            before = Sample(path)
        taught = before and before.key(*SPLITS)
        if self.settings.sample:
            with atomic(path) as draft:
                shutil.copyfile(Sample(self.settings.sample).path, draft)
        elif not (self.settings.keep_sample and before):
            drawing = Drawing(self.settings, self.given.teacher_documents, self.folder.path, self.workers)
            added = drawing.files_added_since(before) if before else None
            if added and self._under_way() and not self.settings.new_sample:
                self.say(f"New files left out, to finish on the same sample: {added:,}. --new-sample takes them in.")
            elif added != 0:
                drawing.write(path)
        self.sample = self.folder.sample()
        if replaced := taught not in (None, self.sample.key(*SPLITS)):
            for outdated in (self.folder.teacher_path, self.folder.card_path, self.folder.finished_path):
                outdated.unlink(missing_ok=True)
        self.say(f"sample: {self.sample}{'. It replaces the last one' * replaced}")
        if self.settings.until == "sample":
            self._warn("teacher_labels")
        return self.sample

    def teach(self) -> LabelSet:
        """Stored answers are replayed, and the user's corrections laid over them."""
        documents, teacher = self.sample.documents(*SPLITS), self.settings.teacher_endpoint
        if not (labels := self.given.teacher_labels(documents)):
            with self._accounts() as accounts:
                if due := estimate_teacher(documents, self.rubric, teacher, accounts.store).requests:
                    self._warn("teacher_labels")
                with asking.progress_bar("teacher", len(documents), self.workers.progress and due > 0) as progress:
                    labels = label_with_teacher(documents, self.rubric, teacher, *accounts, progress)
        labels = apply_corrections(labels, documents, self.folder.corrections(self.rubric))
        labels.save(self.folder.teacher_path)
        self.say(f"teacher_labels: {labels}")
        return labels

    @cached_property
    def taught(self) -> LabelSet:
        labels = self.folder.teacher_labels()
        if labels.rubric != self.rubric:
            raise UserError(f"{self.folder.teacher_path}: is for another rubric. Materialize `teacher_labels` again.")
        return labels

    @cached_property
    def prompt_path(self) -> Path:
        settings = self.settings
        models = settings.labeler, not settings.no_gepa and settings.reflection_endpoint.model
        causes = self._taught_key, models, settings.search.model_dump(), self.given.prompt
        return self.folder.keyed("labeler_prompt", ".json", *causes)

    @cached_property
    def evolution(self) -> Evolution:
        return Evolution.load(self.folder.made(self.prompt_path, "labeler_prompt"))

    def evolve(self) -> Evolution:
        settings = self.settings
        if not self.prompt_path.exists():
            self._warn("labeler_prompt")
            train, validation, test = map(self.sample.documents, SPLITS)
            models = settings.labeler_endpoint, settings.reflection_endpoint
            with self._accounts() as (store, budget):
                evolved = evolve_prompt(
                    train, validation, test, self.taught, *models, store, budget, settings.search, self.given.prompt
                )
            evolved.save(self.prompt_path)
        self.say(f"labeler_prompt: {self.evolution}")
        return self.evolution

    def part_path(self, part: str) -> Path:
        causes = self.sample.key(part), self.rubric.model_dump(), self.evolution.prompt, self.settings.labeler
        return self.folder.keyed("labeler_labels", f".{part}.jsonl", *causes)

    def label(self, parts: Sequence[str]) -> Iterator[tuple[str, LabelSet]]:
        """Those of `parts` that hold documents."""
        labeler, parts = self.settings.labeler_endpoint, [part for part in parts if part in self.sample.parts]
        due = [part for part in parts if labeler.retry_unusable or not self.part_path(part).exists()]
        if due:
            self._warn("labeler_labels", due)
        whole = LabelSet(self.rubric, labeler.model, {})
        bar = asking.progress_bar("labeler", self.sample.size(*due), self.workers.progress and bool(due))
        with self._accounts() as accounts, bar as progress:
            for part in parts:
                if part in due:
                    documents, prompt = self.sample.documents(part), self.evolution.prompt
                    labels = label_with_labeler(documents, self.rubric, prompt, labeler, *accounts, progress)
                    labels.save(self.part_path(part))
                labels = LabelSet.load(self.part_path(part))
                whole.by_id.update(labels.by_id)
                whole.unlabelled.update(labels.unlabelled)
                yield part, labels
        self.say(f"labeler_labels: {whole}")

    def train(self) -> tuple[Path, Classifier, gate.Verdict]:
        """Make the candidate, and compare it with the classifier in use."""
        settings = self.settings
        parts = self.sample.parts if settings.asks_labeler else []
        files = [self.folder.made(self.part_path(part), "labeler_labels") for part in parts]
        evolution = self.evolution if settings.asks_labeler else None
        validation, test = map(self._held_back, SPLITS[1:])
        path = self.folder.keyed(
            "distilled_classifier",
            ".safetensors",
            (model_format.VERSION, tuning.VERSION, card.VERSION, settings.seed, settings.train_minutes),
            (self._taught_key, evolution and evolution.model_dump(), settings.text_field),
            [digest_of(file) for file in (*files, *settings.labeler_labels)],
        )
        if not path.exists():
            labels = tuning.join(self._training_labels(parts))
            model = tuning.tune(labels, validation, self.rubric, settings.seed, settings.train_minutes, self.say)
            account = card.account(model, self.taught, evolution, test)
            replace(model, card=model.card | {"distillation": account}).save(path)
        self.classifier = Classifier.load(path)
        self.verdict = gate.compare(self.classifier, validation, settings.out)
        self.folder.finished_path.touch()
        card.write(self.classifier, self.folder.card_path)
        self.say(f"\n{card.summary(self.classifier)}\nThe confusion matrices are in {self.folder.card_path}.\n")
        return path, self.classifier, self.verdict

    def result(self) -> Distilled:
        with self._accounts() as accounts:
            return Distilled(self.folder.path, accounts.budget.spent, self.classifier, self.verdict)

    def _under_way(self) -> bool:
        """Whether a new sample would waste labels that have not yet reached a classifier."""
        started = self.folder.teacher_path.exists() or self.result().spent > 0
        return started and not self.folder.finished_path.exists()

    def _held_back(self, split: str) -> Labels:
        if not len(labels := self.taught.for_training(self.sample.documents(split))):
            raise UserError(f"{self.folder.teacher_path}: labels no document of the {split} split. Label more.")
        return labels

    def _training_labels(self, parts: list[str]) -> Iterator[Labels]:
        yield self.taught.for_training(self.sample.documents("train"))
        for part in parts:
            yield LabelSet.load(self.part_path(part)).for_training(self.sample.documents(part))
        if supplied := self.given.labeler_labels(self.sample.documents(*SPLITS)):
            yield supplied

    @cached_property
    def _taught_key(self) -> str:
        _ = self.taught
        return key_of(self.sample.key(*SPLITS), digest_of(self.folder.teacher_path))

    def _accounts(self) -> AbstractContextManager[asking.Accounts]:
        """The cap holds for a model and its sample, through every hop and every rerun."""
        return asking.open_accounts(key_of(self.folder.path.name, self.sample.key(*SPLITS)), self.settings.max_cost)

    def _warn(self, first: Hop, parts: Sequence[str] = PARTS) -> None:
        """Once, before the first request: what the hops from `first` on will cost, and whether their servers work."""
        if self._warned:
            return
        self._warned = True
        with self._accounts() as accounts:
            ahead = [entry for entry in self._requests(first, parts, accounts) if entry[2].requests]
            asking.announce([estimate for _, _, estimate in ahead], accounts.budget, self.say)
            asking.check([endpoint for hop, endpoint, _ in ahead if self.settings.reaches(hop)], accounts)

    def _requests(
        self, first: Hop, parts: Sequence[str], accounts: asking.Accounts
    ) -> Iterator[tuple[Hop, Endpoint, Estimate]]:
        settings, rubric, search = self.settings, self.rubric, self.settings.search
        if first == "teacher_labels" and not settings.teacher_labels:
            teacher = settings.teacher_endpoint
            yield first, teacher, estimate_teacher(self.sample.documents(*SPLITS), rubric, teacher, accounts.store)
        if not settings.asks_labeler:
            return
        labeler, reflection, test = settings.labeler_endpoint, settings.reflection_endpoint, self.sample.size("test")
        if first == "labeler_labels":
            search, test = search.model_copy(update={"rounds": 0}), 0
        elif search.rounds:
            yield "labeler_prompt", reflection, estimate_reflection(rubric, reflection, search)
        search = search.model_copy(
            update={"max_validation": min(search.max_validation, self.sample.size("validation"))}
        )
        yield "labeler_prompt", labeler, estimate_labeler(self.sample.size(*parts), test, rubric, labeler, search)
