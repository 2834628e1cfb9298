"""Whether the disks have room, found out before the work that would fill them."""

import shutil
from collections import Counter
from pathlib import Path

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus.llmc import BYTES_PER_TOKEN
from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.shards.output import STAGING
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import files_below

TABLES = 1.1  # Web text's tokens and the tables beside them, over its tokens alone.


def require_for_build(tools: Tools, unread: list[Part], writing: BuildSettings | None, parts: list[Part]) -> None:
    """An estimate from the size of the text. `writing` has the settings of an output that is to be written."""
    widths = {used.digest: used.dtype.itemsize for used in (tools.tokenizer, tools.classifier.tokenizer)}
    needs = {tools.store.root: _tokens(unread) * sum(widths.values())}
    if writing:
        # What the settings remove is not known yet.
        tokens = writing.tokens or _tokens(parts) * (not writing.removes)
        needs[writing.out.resolve() / STAGING] = min(tokens, 100 * _tokens(parts)) * tools.tokenizer.dtype.itemsize
    _require(needs)


def require_for_output(staging: Place, size: int) -> None:
    """Once the size of the tokens is known."""
    _require({staging: size})


def _tokens(parts: list[Part]) -> float:
    return sum(part.size for part in parts) / BYTES_PER_TOKEN


def _require(needs: dict[Place, float]) -> None:
    by_disk: dict[int, Counter[Path]] = {}
    for folder, size in needs.items():
        if isinstance(folder, Path) and size:
            # What an earlier try staged is used again or deleted.
            staged = sum(status.size for _, status in files_below(folder)) if STAGING in folder.parts else 0
            nearest = next(path for path in (folder, *folder.parents) if path.exists())
            by_disk.setdefault(nearest.stat().st_dev, Counter())[nearest] += int(size * TABLES) - staged
    for folders in by_disk.values():
        if folders.total() > (free := shutil.disk_usage(folder := next(iter(folders))).free):
            raise UserError(
                f"{folder}: its disk has {free / 1e6:,.0f} MB free, and the build needs about "
                f"{folders.total() / 1e6:,.0f} MB there. Free some with `curriculum gc`, or move --out or --store."
            )
