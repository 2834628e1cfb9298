"""Looking after the store: deleting what is damaged, and what no output needs."""

import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.errors import blame
from curriculum_pipeline.shards.output import Output
from curriculum_pipeline.stages import documents, own_signals, scores
from curriculum_pipeline.stages.inventory import ScoredPart
from curriculum_pipeline.stages.origins import shown
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place, key_of, place
from curriculum_pipeline.storage.cache import discard
from curriculum_pipeline.storage.files import files_below, write_bytes
from curriculum_pipeline.storage.places import inside
from curriculum_pipeline.storage.sealed import Damaged, unsealed
from curriculum_pipeline.storage.store import KINDS, Store

GRACE_HOURS = 24.0  # A build that is under way has not yet said what it uses.
# The store may be a folder of the user's, so only names that it could have made are ever deleted.
OWN_NAME = re.compile(r"\.?[0-9a-f]{32}(\.[\w.]+)?")


class Use(BaseModel):
    format_version: Literal[1] = 1
    output: str
    key: str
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


def collect(
    store: Store, grace_hours: float = GRACE_HOURS, dry_run: bool = False, leaving: Collection[Place] = ()
) -> Collected:
    """Delete the stored results that no standing output was made from. Those that are `leaving` count as gone."""
    files = {path: status for kind in KINDS for path, status in files_below(store.root / kind)}
    needed: set[Place] = set()
    for path in files:
        if path.parent.name == "uses" and path.suffix == ".json":
            with blame(path, "damaged, or of a newer format. Delete it, or upgrade", OSError, ValidationError):
                use = Use.model_validate_json(path.read_bytes())
            output = Output(place(use.output))
            stands = (manifest := output.manifest()) and manifest.key == use.key
            if output.folder not in leaving and (stands or output.staging(use.key).is_dir()):
                needed.update([path, *(store.root / name for name in use.files)])
    unneeded = {path: status for path, status in files.items() if path not in needed and OWN_NAME.fullmatch(path.name)}
    old = {path for path, status in unneeded.items() if time.time() - status.modified >= 3600 * grace_hours}
    if not dry_run:
        discard(*old)
    freed = sum(unneeded[path].size for path in old)
    return Collected(len(old), freed, sum(status.size for status in unneeded.values()) - freed)
