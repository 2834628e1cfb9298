"""`curriculum gc`: free what no kept edition or output needs."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from curriculum_pipeline.editions.settings import GcSettings
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.shards.manifest import MANIFEST
from curriculum_pipeline.shards.output import STAGING, Output
from curriculum_pipeline.stages import upkeep
from curriculum_pipeline.storage import LEDGER, Place, lock
from curriculum_pipeline.storage.files import files_below, remove, remove_folder
from curriculum_pipeline.storage.places import inside
from curriculum_pipeline.storage.store import Store


@dataclass(frozen=True)
class Freed:
    editions: list[int]  # That were deleted.
    files: int
    bytes: int
    spared_bytes: int  # That nothing needs, but that are too recent to delete.
    store: Place
    foreign: list[Place]  # Files in those editions that no build wrote. They stay.


def collect(settings: GcSettings) -> Freed:
    folder = settings.folder.resolve() if settings.folder else None
    shelf, store, outputs, leaving = Shelf(folder or Path()), settings.store, [], []
    if folder:
        if not folder.is_dir():
            raise UserError(f"{folder}: no such folder.")
        latest, numbers = shelf.latest(), shelf.numbers()
        outputs = [folder, *map(shelf.edition, numbers)]
        if not store and (known := [number for number in numbers if shelf.intakes_of(number)]):
            store = shelf.intake_of(known[-1]).build.store
        if settings.keep:
            if not latest or not shelf.is_published(latest):
                raise UserError(f"{shelf.pointer}: names no published edition. Give the watch file's `out`.")
            kept = [number for number in numbers if number <= latest and shelf.is_published(number)][-settings.keep :]
            leaving = [number for number in numbers if number < kept[0] and shelf.intakes_of(number)]
    sizes: list[int] = []
    foreign = []
    for number in leaving:
        own, others = _files(Output(shelf.edition(number)))
        sizes += own.values()
        foreign += others
        if not settings.dry_run:
            _delete(shelf, number, list(own))
    gone = [shelf.edition(number) for number in leaving]
    outputs = [output for output in outputs if output not in gone]
    stored = upkeep.collect(used := Store(store), settings.grace_hours, settings.dry_run, gone, outputs)
    return Freed(leaving, stored.files + len(sizes), stored.bytes + sum(sizes), stored.spared_bytes, used.root, foreign)


def _files(output: Output) -> tuple[dict[Place, int], list[Place]]:
    """Those that a build wrote, with their sizes, and the others."""
    names, own, others = output.owned() | {MANIFEST, LEDGER, lock.NAME}, {}, []
    for path, status in files_below(output.folder):
        if inside(path, output.folder) in names or inside(path, output.folder / STAGING):
            own[path] = status.size
        else:
            others.append(path)
    return own, others


def _delete(shelf: Shelf, number: int, files: list[Place]) -> None:
    """The manifest goes first and the ledger last, so a half-deleted edition is not trusted, and can be finished."""
    folder = shelf.edition(number)
    remove([folder / MANIFEST])
    remove(path for path in files if path != folder / LEDGER)
    remove_folder(folder / STAGING)
    remove([folder / LEDGER, *shelf.intakes_of(number)])
    if isinstance(folder, Path):
        for emptied in [*{Path(str(path.parent)) for path in files} - {folder}, folder]:
            with suppress(OSError):
                emptied.rmdir()
