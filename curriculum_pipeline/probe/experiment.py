"""A whole probe: build each arm with each seed, train on each build, and compare."""

import importlib.util
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from curriculum_pipeline.corpus.llmc import open_tokens
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.probe.builds import Builder, Builds, label
from curriculum_pipeline.probe.records import VALIDATION, Record
from curriculum_pipeline.probe.settings import ProbeSettings
from curriculum_pipeline.storage import digest_of, key_of
from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline.workers import default_workers

if TYPE_CHECKING:
    from curriculum_pipeline.probe.results import Probed
    from curriculum_pipeline.probe.training import Run

MARK, LOCK = ".curriculum-probe", ".curriculum-probe.lock"


class Experiment:
    def __init__(self, settings: ProbeSettings, build: Builder, say: Callable[[str], object]) -> None:
        if missing := [name for name in ("torch", "hmmlearn") if not importlib.util.find_spec(name)]:
            raise UserError(f"The probe needs {' and '.join(missing)}. Install the extra: uv sync --extra probe")
        from curriculum_pipeline.probe.devices import Device

        self.settings, self.say = settings, say
        self.builds, self.device = Builds(settings, build), Device.choose(settings.device)

    def run(self) -> "Probed":
        from curriculum_pipeline.probe.plots import page
        from curriculum_pipeline.probe.results import REPORT, RESULT, Trained, conclude

        settings = self.settings
        with self._locked():
            planned = list(self._plan())
            self._train([run for *_, run in planned])
            runs: dict[str, list[Trained]] = {}
            for arm, repeats, run in planned:
                build, record = run.build.relative_to(settings.out).as_posix(), Record.load(run.path)
                runs.setdefault(arm, []).append(
                    Trained(seed=run.seed, build=build, repeated_tokens=repeats, record=record)
                )
            probed = conclude(
                settings, {name: len(open_tokens(path)) for name, path in self.builds.texts.items()}, runs
            )
            probed.save(settings.out / RESULT)
            write_bytes(settings.out / REPORT, page(probed).render())
        return probed

    def _plan(self) -> Iterator[tuple[str, int, "Run"]]:
        """Every build comes before any training, so that a fault in the last arm costs no run."""
        from curriculum_pipeline.probe.training import VERSION, Run

        settings, builds = self.settings, self.builds
        self.say("Drawing the validation set.")
        texts, vocabulary = builds.texts, builds.vocabulary
        shared = (
            (VERSION, asdict(settings.recipe), settings.decay, self.device.is_cpu, self.device.bfloat16),
            ({name: digest_of(path) for name, path in texts.items()}, key_of(vocabulary.surprise.round(6).tolist())),
            vocabulary.class_of.tolist(),
        )
        for seed in range(settings.seed, settings.seed + settings.seeds):
            for arm in settings.arms:
                self.say(f"Building {arm.name}, seed {seed}.")
                folder, manifest = builds.of(arm, seed)
                key = key_of(shared, seed, [shard.sha256 for shard in manifest.shards])
                path = settings.out / "runs" / f"{label(arm, seed)}-{key[:12]}.json"
                run = Run(folder, path, seed, settings.recipe, settings.decay, vocabulary, texts, self.device)
                yield arm.name, manifest.repeats.tokens, run

    def _train(self, runs: list["Run"]) -> None:
        from joblib import Parallel, delayed

        from curriculum_pipeline.probe.training import train

        due = [run for run in runs if not run.path.exists()]
        at_once = max(1, min(len(due), (self.settings.workers or default_workers()) if self.device.is_cpu else 1))
        self.say(f"Training {len(due)} of {len(runs)} runs, {at_once} at a time ({self.device}).")
        # joblib ends its processes at Ctrl-C. The build's pool would wait for them, and a run takes minutes.
        pool = Parallel(at_once, return_as="generator_unordered", max_nbytes=None, batch_size=1)
        for count, run in enumerate(pool(map(delayed(train), due)), 1):
            self.say(f"{count}/{len(due)} {run.build.name}: loss {Record.load(run.path).final[VALIDATION]:.4f}")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        out = self.settings.out
        with blame(out, "cannot write there", OSError):
            out.mkdir(parents=True, exist_ok=True)
            if any(out.iterdir()) and not (out / MARK).exists():
                raise UserError(f"{out}: holds files that are not a probe's. Choose an empty or new --out.")
            (out / MARK).touch()
        try:
            lock = FileLock(out / LOCK).acquire(timeout=0)
        except Timeout as error:
            raise UserError(f"{out}: another probe is running there. Wait for it, or choose another --out.") from error
        with lock:
            yield
