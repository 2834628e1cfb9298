"""The results that builds share, each named by what made it."""

import os
from contextlib import suppress
from typing import Literal, get_args

from curriculum_pipeline.storage.names import home
from curriculum_pipeline.storage.places import Place, inside, place
from curriculum_pipeline.storage.sealed import Damaged, seal, unsealed

Kind = Literal["hashes", "copies", "documents", "scores", "signals", "leaks", "carried", "uses"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Store:
    """One for each command, since it remembers which results it has seen."""

    def __init__(self, root: Place | None = None) -> None:
        self.root = (root or place(os.environ.get("CURRICULUM_STORE") or home())).resolve()
        self._home = home()
        self._seen: set[Place] = set()

    def path(self, kind: Kind, name: str) -> Place:
        return self.root / kind / name

    def is_working_state(self, path: Place) -> bool:
        """A corpus may share a bucket with the store, but nothing in `CURRICULUM_HOME` is input."""
        within = inside(path, self.root)
        return bool(inside(path, self._home) or (within and within.partition("/")[0] in KINDS))

    def has(self, path: Place) -> bool:
        if path not in self._seen and path.is_file():
            self._seen.add(path)
        return path in self._seen

    def remember(self, key: str, text: str) -> None:
        seal(self.path("hashes", key), text.encode())

    def recall(self, key: str) -> str | None:
        with suppress(Damaged):
            if self.has(path := self.path("hashes", key)):
                return str(unsealed(path), "ascii")
        self._seen.discard(path)
        return None
