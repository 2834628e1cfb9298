"""Looking after the store: deleting what is damaged, and what no output needs."""

import re
import time
from collections.abc import Collection, Iterable
from contextlib import nullcontext, suppress
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.shards.manifest import MANIFEST
from curriculum_pipeline.shards.output import STAGING, Ledger, Output
from curriculum_pipeline.stages import documents, own_signals, scores
from curriculum_pipeline.stages.inventory import ScoredPart
from curriculum_pipeline.stages.origins import shown
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import LEDGER, Place, home, key_of, place
from curriculum_pipeline.storage.cache import discard
from curriculum_pipeline.storage.files import DRAFT_SUFFIX, children, files_below, remove, status_of, write_bytes
from curriculum_pipeline.storage.places import ServiceError, Status, inside
from curriculum_pipeline.storage.sealed import Damaged, unsealed
from curriculum_pipeline.storage.store import KINDS, Store

GRACE_HOURS = 24.0  # A build that is under way has not yet said what it uses.
DRAFT_HOURS = 1.0  # A lost result is made again, but a lost draft fails its build. So no grace is shorter for those.
DRAFT = re.compile(rf"\.(.+)\.[0-9a-f]{{8}}{re.escape(DRAFT_SUFFIX)}")
# The store may be a folder of the user's, so only names that it could have made are ever deleted.
ENDINGS = {"hashes": "", "carried": "", "copies": r"\.parquet", "uses": r"\.json"}
USUAL_ENDING = r"\.arrow|\.[0-9a-f]{16}\.tokens"


class Use(BaseModel):
    format_version: Literal[1] = 1
    output: str
    key: str | None  # None while the output is being made. All that is stored from then on may be its own.
    files: list[str]


class Collected(NamedTuple):
    files: int
    bytes: int
    spared_bytes: int  # That no output needs, but that are too recent to delete.


def discard_damaged(task: tuple[Tools, Part]) -> None:
    """Check all that is stored of a part. Whatever fails its check deletes itself."""
    tools, part = task
    if not (table := documents.stored(tools, part)):
        return
    for path in [scores.path_for(tools, table), *own_signals.paths(tools, part, table)]:
        with suppress(Damaged):
            unsealed(path)
    with suppress(Damaged):
        for model in (False, True)[: len(documents.token_files(tools, table))]:
            documents.check_tokens(tools, table, model=model)


def files_of(tools: Tools, part: Part, scored: ScoredPart) -> list[Place]:
    copies = {piece.source.copy for piece in part.pieces if piece.source.copy}
    memo = tools.store.path("hashes", documents.memo_key(tools, part))
    return [memo, *copies, scored.documents, *documents.token_files(tools, scored.documents), *scored.scores]


def record_use(store: Store, output: Place, key: str, files: Iterable[Place]) -> None:
    use = Use(output=shown(output), key=key, files=sorted({str(inside(path, store.root)) for path in files}))
    write_bytes(store.path("uses", f"{key_of(use.output, key)}.json"), use.model_dump_json().encode())


def hold(store: Store, output: Place) -> None:
    """For a build that may take longer than the grace. It lasts until the folder is published or deleted."""
    use = Use(output=shown(output), key=None, files=[])
    if not (output / LEDGER).is_file():  # S3 has no empty folders.
        write_bytes(output / LEDGER, Ledger(files=[]).model_dump_json().encode())
    if not (path := store.path("uses", f"{key_of(use.output, None)}.json")).is_file():
        write_bytes(path, use.model_dump_json().encode())


def collect(
    store: Store,
    grace_hours: float = GRACE_HOURS,
    dry_run: bool = False,
    leaving: Collection[Place] = (),
    outputs: Collection[Place] = (),
) -> Collected:
    """Delete the stored results that no standing output was made from. Those that are `leaving` count as gone.

    Also what killed builds left in `outputs`, and in every output that the store knows.
    """
    now = time.time()
    files = {
        path: status
        for kind in KINDS
        for path, status in files_below(store.root / kind)
        if path.parent == store.root / kind and _is_own(path)
    }
    files |= {path: status for path, status in files_below(home() / "cache") if DRAFT.fullmatch(path.name)}
    uses = {path: use for path in files if path.parent.name == "uses" and (use := _use(path))}
    folders = {*outputs, *(place(use.output) for use in uses.values())}
    held = {place(use.output) for use in uses.values() if not use.key and _stands(use)}
    before, needed = now - 3600 * grace_hours, set()
    swept = [_sweep(folder, before, dry_run) for folder in folders - held]
    for path, use in uses.items():
        if place(use.output) not in leaving and _stands(use):
            needed.update([path, *(store.root / name for name in use.files)])
            before = before if use.key else min(before, files[path].modified)
    unneeded = {path: status for path, status in files.items() if path not in needed}
    old = {path for path, status in unneeded.items() if _is_old(path, status, before)}
    if not dry_run:
        # A table says that its tokens are there, so it goes first.
        discard(*(path for path in old if path.suffix == ".arrow"))
        discard(*(path for path in old if path.suffix != ".arrow"))
    freed = sum(unneeded[path].size for path in old)
    stored = Collected(len(old), freed, sum(status.size for status in unneeded.values()) - freed)
    return Collected(*map(sum, zip(stored, *swept, strict=True)))


def _is_own(path: Place) -> bool:
    name = draft[1] if (draft := DRAFT.fullmatch(path.name)) else path.name
    return bool(re.fullmatch(f"[0-9a-f]{{32}}({ENDINGS.get(path.parent.name, USUAL_ENDING)})", name))


def _is_old(path: Place, status: Status, before: float) -> bool:
    return status.modified < (min(before, time.time() - 3600 * DRAFT_HOURS) if DRAFT.fullmatch(path.name) else before)


def _use(path: Place) -> Use | None:
    with (
        blame(path, "damaged, or of a newer format. Delete it, or upgrade", OSError, ValidationError),
        suppress(FileNotFoundError),
    ):
        return Use.model_validate_json(path.read_bytes()) if path.suffix == ".json" else None
    return None


def _stands(use: Use) -> bool:
    """In doubt it does: the folder cannot be reached, or its manifest cannot be read."""
    output = Output(place(use.output))
    with suppress(ServiceError, OSError):
        # A build moves from staging to the manifest, so this order cannot miss it between the two.
        if use.key and output.staging(use.key).is_dir():
            return True
        if not (output.folder / MANIFEST).is_file():
            return not use.key and output.folder.is_dir()
        return bool(use.key) and (not (manifest := output.manifest()) or manifest.key == use.key)
    return True


def _sweep(folder: Place, before: float, dry_run: bool) -> Collected:
    """The staging folder and the drafts of a build that was not taken up again."""
    output = Output(folder)
    with suppress(UserError, OSError):  # It cannot be reached, or a build holds it.
        if not _leftovers(folder):
            return Collected(0, 0, 0)
        with nullcontext() if dry_run else output.locked():
            left = _leftovers(folder)
            size = sum(status.size for status in left.values())
            if any(status.modified >= before for status in left.values()):
                return Collected(0, 0, size)
            if not dry_run:
                output.clear_staging()
                remove(left)
            return Collected(len(left), size, 0)
    return Collected(0, 0, 0)


def _leftovers(folder: Place) -> dict[Place, Status]:
    drafts = [
        path for path in children(folder) if (draft := DRAFT.fullmatch(path.name)) and draft[1] in (MANIFEST, LEDGER)
    ]
    return dict(files_below(folder / STAGING)) | {path: status_of(path) for path in drafts}
