"""Results that end in a checksum, so that damage is found and never built upon."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import xxhash

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage.cache import discard, fetched, storing
from curriculum_pipeline.storage.files import mapped, status_of
from curriculum_pipeline.storage.places import Place

SEAL_BYTES = 8


class Damaged(UserError):
    """Working state that cannot be trusted. It is already deleted, so another try makes it again."""


def damaged(path: Place, *dependants: Place) -> Damaged:
    discard(*dependants, path)
    return Damaged(f"{path}: this working file was missing or damaged. Run the command again to remake it.")


@contextmanager
def sealing(path: Place) -> Iterator[Path]:
    with storing(path) as draft:
        yield draft
        seal = _seal(mapped(draft, whole=True), path.name)
        with draft.open("ab") as file:
            file.write(seal)


def seal(path: Place, content: bytes) -> None:
    with sealing(path) as draft:
        draft.write_bytes(content)


def unsealed(path: Place) -> memoryview:
    try:
        local = fetched(path)
        if _is_sound(local, status_of(local).version, path.name):
            return mapped(local)[:-SEAL_BYTES]
    except FileNotFoundError:
        pass
    raise damaged(path)


@lru_cache(maxsize=1 << 16)
def _is_sound(local: Path, version: str, name: str) -> bool:
    content = mapped(local, whole=True)
    return content[-SEAL_BYTES:] == _seal(content[:-SEAL_BYTES], name)


def _seal(content: memoryview, name: str) -> bytes:
    return xxhash.xxh3_64_digest(content, xxhash.xxh3_64_intdigest(name.encode()))
