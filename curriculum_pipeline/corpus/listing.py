"""The files that a name, a folder or a glob stands for."""

import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Literal

from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage import LEDGER
from curriculum_pipeline.storage.places import Place, Remote, Status

Kind = Literal["file", "folder", "glob"]
Listed = tuple[Place, Status | None]


def expand(given: Place) -> tuple[Kind, Iterable[Listed]]:
    """In the order of their names, and with each one's status if listing them told it."""
    if found := _local(given) if isinstance(given, Path) else _remote(given):
        return found
    raise UserError(f"{given}: no such file or folder, and no match as a glob.")


def real_paths(paths: Iterable[Place]) -> list[Place]:
    """Each folder is resolved once, since for tiny files that costs more than reading them."""
    folder = cache(Path.resolve)
    return [
        folder(path.parent) / path.name if isinstance(path, Path) and not path.is_symlink() else path.resolve()
        for path in paths
    ]


def _is_skipped(name: str, in_build: bool, nested: bool) -> bool:
    """A build's tables are never input. Its shards are only if its own folder is named."""
    tables = r"|(scores|order|ids|curr_\w+\.(json|txt))$"
    return bool(re.match(r"\." + tables * in_build + r"|curr_\w+\." * (in_build and nested), name))


def _local(given: Path) -> tuple[Kind, Iterable[Listed]] | None:
    kind: Kind = "folder" if given.is_dir() else "file" if given.exists() else "glob"
    matches = sorted(map(Path, glob.glob(str(given), recursive=True))) if kind == "glob" else [given]  # noqa: PTH207
    paths = (path for match in matches for path in _walk(Path(os.path.abspath(match))))  # noqa: PTH100
    return (kind, ((path, None) for path in paths)) if matches else None


def _walk(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        with blame(path, "cannot list it", OSError):
            children = sorted(path.iterdir())
        built = (path / LEDGER).exists()
        for child in children:
            if not _is_skipped(child.name, built, bool(above)):
                yield from _walk(child, (*above, real))


def _remote(given: Remote) -> tuple[Kind, Iterable[Listed]] | None:
    from fsspec.utils import glob_translate

    if status := given.service.status(given):
        return "file", [(given, status)]
    root, files = given, dict(given.service.listing(given))
    plain = "/".join(itertools.takewhile(lambda name: not glob.has_magic(name), given.parts[1:]))
    if not files and plain not in ("", given.key):
        root = Remote(given.scheme, plain)
        files = dict(root.service.listing(root))
    pattern = re.compile(re.escape(given.key) if root == given else glob_translate(given.key))
    builds = {path.parts[:-1] for path in files if path.name == LEDGER}

    def is_meant(parts: tuple[str, ...]) -> bool:
        depths = range(len(root.parts), len(parts) + 1)
        matched = next((depth for depth in depths if pattern.fullmatch("/".join(parts[1:depth]))), None)
        return matched is not None and not any(
            _is_skipped(parts[depth], depth >= matched and parts[:depth] in builds, depth > matched)
            for depth in depths[:-1]
        )

    meant = sorted((item for item in files.items() if is_meant(item[0].parts)), key=lambda item: item[0].parts)
    return ("folder" if root == given else "glob", meant) if meant else None
