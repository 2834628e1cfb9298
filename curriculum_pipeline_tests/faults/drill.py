"""The real command in processes of its own, and what must hold whatever happens to it."""

import json
import os
import subprocess
import sysconfig
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from curriculum_pipeline.shards.manifest import sha256
from curriculum_pipeline.storage import place
from curriculum_pipeline.storage.files import children, files_below
from curriculum_pipeline_tests.services import wait_until

COMMAND = Path(sysconfig.get_path("scripts"), "curriculum")


def shards_in(folder):
    return {path.name: sha256(path) for path in children(folder) if path.name.endswith(".bin")}


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_bytes())


@dataclass
class Drill:
    corpus: object
    home: object
    out: object
    store: object = None
    flags: tuple = ()
    prefix: list = field(default_factory=list)

    def start(self, *flags):
        store = ["--store", self.store] if self.store else []
        command = [*self.prefix, COMMAND, "build", self.corpus, "--out", self.out, "--workers", 2, "--steps", 10]
        return psutil.Popen(
            list(map(str, [*command, *store, *self.flags, *flags])),
            env=os.environ | {"CURRICULUM_HOME": str(self.home)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *flags):
        return ended(self.start(*flags))

    def files(self):
        """Whole files of the store, the staging folder and the output, with when each was written."""
        roots = [(self.store or self.home) / "documents", (self.store or self.home) / "scores", self.out]
        with suppress(FileNotFoundError):
            found = (item for root in roots for item in files_below(root))
            return {path: status.modified for path, status in found if not path.name.startswith(".")}
        return self.files()

    def until(self, process, condition):
        """Let it run until its files meet the condition."""
        wait_until(lambda: condition([str(path) for path in self.files()]) or process.poll() is not None, 300)

    def finishes_like(self, clean):
        """The same command gives a clean run's bytes and manifest, and makes nothing again that was finished."""
        before = self.files()
        status, printed = self.run()
        assert status == 0, printed
        self.holds(clean)
        after = self.files()
        assert all(after[path] == when for path, when in before.items() if _is_result(path))
        for path, when in before.items():
            # On S3 a shard is copied into place, which dates it anew.
            if isinstance(path, Path) and path.suffix == ".bin" and path.parent / "receipts" / path.name in before:
                assert after[self.out / path.name] == when

    def holds(self, clean):
        assert shards_in(self.out) == shards_in(clean)
        ours, theirs = manifest_of(self.out), manifest_of(clean)
        if place(ours["inputs"][0]["path"]) == place(theirs["inputs"][0]["path"]):
            assert ours == theirs
        assert [ours[name] for name in ("corpus", "steps", "tokens")] == [
            theirs[n] for n in ("corpus", "steps", "tokens")
        ]
        assert not any(files_below(self.out / ".curriculum-staging"))

    def is_never_torn(self, *builds):
        """Each shard is a whole one of some build, and under a manifest all are of that manifest's."""
        found, wholes = shards_in(self.out), [shards_in(build) for build in builds]
        assert all(any(whole.get(name) == digest for whole in wholes) for name, digest in found.items())
        if (self.out / "manifest.json").is_file():
            assert (manifest_of(self.out), found) in [(manifest_of(build), shards_in(build)) for build in builds]


def _is_result(path):
    return path.suffix == ".arrow" and path.parent.name in ("documents", "scores")


def ended(process):
    """Its status and what it printed. No worker outlives it, and it shows no traceback."""
    printed, _ = process.communicate(timeout=600)
    deadline = time.monotonic() + 30
    while left := [other for other in psutil.process_iter() if _is_in_session(other, process.pid)]:
        assert time.monotonic() < deadline, f"{left} outlived the command"
        time.sleep(0.1)
    assert "Traceback" not in printed, printed
    return process.returncode, printed


def _is_in_session(process, leader):
    with suppress(psutil.Error, OSError):
        return os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE
    return False


def count(suffix, folder=""):
    return lambda paths: sum(path.endswith(suffix) and f"{folder}/" in path for path in paths)
