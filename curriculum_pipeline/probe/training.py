"""One run: a model trained on one build, from its last checkpoint on."""

import math
import pickle
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from curriculum_pipeline.corpus.llmc import open_tokens
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.loader import Batch, Loader
from curriculum_pipeline.probe.devices import Device
from curriculum_pipeline.probe.gpt import GPT
from curriculum_pipeline.probe.noise import NoiseScale
from curriculum_pipeline.probe.presets import Decay, Preset
from curriculum_pipeline.probe.records import VALIDATION, Metrics, Record
from curriculum_pipeline.probe.vocabulary import Vocabulary
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.storage import atomic

VERSION = 1  # Raise it whenever the same build and settings would give another run.
ENTRIES, EVALUATIONS, CURVE_STRIDE = 100, 20, 4
RISE, FALL = 0.02, 0.1


@dataclass(frozen=True)
class Run:
    build: Path
    path: Path  # Of its record.
    seed: int
    preset: Preset
    decay: Decay
    vocabulary: Vocabulary
    texts: dict[str, Path]
    device: Device

    @property
    def checkpoint(self) -> Path:
        return self.path.with_suffix(".pt")


def rate_share(step: int, steps: int, decay: Decay) -> float:
    """Of the peak learning rate. It goes by progress alone, and knows nothing of stages."""
    progress = (step + 0.5) / steps
    fall = min(1, (1 - progress) / FALL) if decay == "constant" else (1 + math.cos(math.pi * progress)) / 2
    return min(1, progress / RISE) * fall


def train(run: Run) -> Run:
    with run.device.in_use():
        trainer = Trainer(run)
        for _ in trainer.train():
            trainer.save()
        trainer.finish().save(run.path)
    run.checkpoint.unlink(missing_ok=True)
    return run


class Trainer:
    def __init__(self, run: Run) -> None:
        self.run, self.preset = run, run.preset
        self.loader = Loader(run.build, run.preset.context, checksums=True)
        self.reads = run.preset.tokens // run.preset.read_tokens
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(run.seed)
            self.model = GPT(run.preset, run.vocabulary.classes).to(run.device.name)
        self.weights = list(self.model.parameters())
        groups = [
            {"params": [weight for weight in self.weights if weight.dim() == rank], "weight_decay": decay}
            for rank, decay in ((2, 0.1), (1, 0.0))
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=True)
        steps_per_entry = self.reads * run.preset.steps_per_read / ENTRIES
        self.noise = NoiseScale(self.weights, run.preset.batch_tokens, memory=1 - 1 / max(10, 2 * steps_per_entry))
        self.record = Record(parameters=sum(weight.numel() for weight in self.weights), hardware=str(run.device))
        self._clock = time.process_time()
        if run.checkpoint.exists():
            self._restore()

    def train(self) -> Iterator[None]:
        """Pauses after each evaluation, where the state is whole."""
        evaluations, entries = self._marks(EVALUATIONS), self._marks(ENTRIES) | self._marks(EVALUATIONS)
        done = self.record.curve[-1][0] // self.preset.read_tokens if self.record.curve else 0
        steps: list[Tensor] = []
        for number in range(done, self.reads):
            batch, tokens = self.loader[number], (number + 1) * self.preset.read_tokens
            steps += [self._step(batch, turn) for turn in range(self.preset.steps_per_read)]
            if number + 1 in entries:
                self.record.metrics.append(self._metrics(steps, tokens, batch.curriculum_stage))
                steps.clear()
            if number + 1 in evaluations:
                self.record.curve.append((tokens, self.evaluate(VALIDATION, CURVE_STRIDE)))
                yield

    def finish(self) -> Record:
        self.record.final = {text: self.evaluate(text) for text in self.run.texts}
        return self._timed()

    @torch.no_grad()
    def evaluate(self, text: str, stride: int = 1) -> float:
        context, tokens = self.preset.context, open_tokens(self.run.texts[text])
        usable = (len(tokens) - 1) // context * context
        inputs, targets = (tokens[at : usable + at].reshape(-1, context)[::stride] for at in (0, 1))
        rows = self.preset.batch_tokens // self.preset.micro_batches // context
        pieces = [slice(at, at + rows) for at in range(0, len(inputs), rows)]
        return sum(self._loss(inputs[at], targets[at]).item() * len(inputs[at]) for at in pieces) / len(inputs)

    def save(self) -> None:
        state = {name: getattr(self, name).state_dict() for name in ("model", "optimizer", "noise")}
        with atomic(self.run.checkpoint) as draft:
            torch.save(state | {"record": self._timed().model_dump_json()}, draft)

    def _restore(self) -> None:
        faults = OSError, RuntimeError, ValueError, LookupError, EOFError, pickle.UnpicklingError
        with blame(self.run.checkpoint, "damaged. Delete it to start that run again", *faults):
            state = torch.load(self.run.checkpoint, self.run.device.name, weights_only=True)
            for name in ("model", "optimizer", "noise"):
                getattr(self, name).load_state_dict(state[name])
            self.record = Record.model_validate_json(state["record"])

    def _step(self, batch: Batch, turn: int) -> Tensor:
        """The loss and the gradient's norm."""
        turns, pieces = self.preset.steps_per_read, self.preset.micro_batches
        share = rate_share(batch.number * turns + turn, self.reads * turns, self.run.decay)
        for group in self.optimizer.param_groups:
            group["lr"] = self.preset.learning_rate * share
        # Each micro-batch is a run of the step's rows, so that few documents are in two: the noise would read low.
        inputs, targets = (np.split(rows[turn::turns], pieces) for rows in (batch.inputs, batch.targets))
        losses = []
        for piece in zip(inputs, targets, strict=True):
            losses.append((loss := self._loss(*piece) / pieces).detach())
            loss.backward()
        self.noise.step()
        norm = torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return torch.stack([torch.stack(losses).sum(), norm])

    def _loss(self, inputs: Array, targets: Array) -> Tensor:
        class_of, surprise = self.run.vocabulary
        with self.run.device.autocast():
            loss = self.model(*(torch.from_numpy(class_of[ids]).to(self.run.device.name) for ids in (inputs, targets)))
        return loss + float(surprise[targets].mean())

    def _metrics(self, steps: list[Tensor], tokens: int, stage: str) -> Metrics:
        loss, gradient_norm = torch.stack(steps).mean(dim=0).tolist()
        if not math.isfinite(loss + gradient_norm):
            raise UserError(f"{self.run.build}: training diverged by token {tokens:,}. Lower --learning-rate.")
        return Metrics(
            tokens=tokens,
            curriculum_stage=stage,
            learning_rate=self.optimizer.param_groups[0]["lr"],
            loss=loss,
            gradient_norm=gradient_norm,
            weight_norm=torch.nn.utils.get_total_norm(self.weights).item(),
            noise_scale=None if math.isnan(noise := self.noise.value) else noise,
        )

    def _marks(self, count: int) -> set[int]:
        return {-(-self.reads * mark // count) for mark in range(1, count + 1)}

    def _timed(self) -> Record:
        before, self._clock = self._clock, time.process_time()
        self.record.cpu_seconds += self._clock - before
        return self.record
