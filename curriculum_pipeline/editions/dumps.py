"""What lies under the roots now, by dump. This only lists: it opens no file."""

import itertools
import re
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus.files import Source, discover, dump_of
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage import Place, key_of
from curriculum_pipeline.storage.files import children
from curriculum_pipeline.storage.places import ServiceError
from curriculum_pipeline.storage.store import Store

WORKSHOP = "_temporary"  # Hadoop and Spark write there, and then move the files up.
TEMPORARY = re.compile(
    r"\.(part|partial|filepart|tmp|temp|incomplete|crdownload|aria2|_copying_)$|gstmp$|\.te?mp\."
    # The AWS CLI adds eight characters to the name, and rsync hides it and adds six.
    r"|\.(parquet|jsonl?|gz|zstd?|bin)\.[0-9a-f]{8}$|^\..+\.(parquet|jsonl?|gz|zstd?|bin)\.\w{6}$",
    re.IGNORECASE,
)


@dataclass
class Dump:
    """Files that arrive together: a crawl's folder, any other folder, or one file that lies directly in a root."""

    sources: list[Source] = field(default_factory=list)
    others: list[Place] = field(default_factory=list)
    is_folder: bool = False

    @property
    def fingerprint(self) -> str:
        return key_of([source.stamp for source in self.sources], list(map(ascii, self.others)))

    def unfinished(self, marker: str | None) -> str | None:
        """Why the names alone show that the upload has not ended."""
        folders = {source.path.parent for source in self.sources if isinstance(source.path, Path) and self.is_folder}
        names = [*self.others, *(path for folder in folders for path in children(folder) if path.name[0] == ".")]
        if draft := next(filter(_is_temporary, names), None):
            return f"it holds the temporary file {draft.name}"
        if marker and self.is_folder and self.sources and marker not in (path.name for path in names):
            return f"it has no {marker}"
        return None

    def age(self) -> float:
        """Seconds since its last write by the storage's clock, or 0 if that is unknown."""
        # Copying tools set a file's modification time back. They cannot do that to its time of change.
        with suppress(OSError):
            times = [s.path.stat().st_ctime if isinstance(s.path, Path) else s.status.modified for s in self.sources]
            if times and all(times):
                return time.time() - max(times)
        return 0


@dataclass
class Listing:
    dumps: dict[str, Dump]
    roots: list[str]  # Those that hold files.
    empty: dict[str, str]  # The others, with the reason.
    outranked: set[Place] = field(default_factory=set)  # Files that were passed over for those of another format.


def list_roots(settings: BuildSettings, shelf: Shelf, with_validation: bool) -> Listing:
    store = Store(settings.store)
    kept_out: set[Place] = set()
    for given in (*settings.val, *settings.decontaminate):
        kept_out.update(source.path.resolve() for source in _found(given)[0])
    listing = Listing(defaultdict(Dump), [], {})
    for root in settings.inputs:
        sources, others, reason = _found(root, lambda path: shelf.holds(path) or store.is_working_state(path))
        if reason:
            listing.empty[str(root)] = reason
            continue
        listing.roots.append(str(root))
        listing.outranked.update(others)
        for source in sources:
            path = source.path
            if (real := path.resolve()) in kept_out or (source.is_validation and not with_validation):
                continue
            kept_out.add(real)
            if _is_temporary(path):
                others.append(path)
                continue
            dump = listing.dumps[str(owner := _owner(path, root))]
            dump.sources.append(source)
            dump.is_folder = owner != path
        for path in others:
            # A downloader's control file lies beside the file that it is filling.
            for name in {str(_owner(path, root)), str(path.with_suffix(""))} & listing.dumps.keys():
                listing.dumps[name].others.append(path)
    listing.dumps = dict(listing.dumps)
    return listing


def _found(
    root: Place, ignore: Callable[[Place], bool] = lambda _: False
) -> tuple[list[Source], list[Place], str | None]:
    try:
        return *discover([root], ignore), None
    except ServiceError:
        raise
    except UserError as error:
        return [], [], str(error)


def _is_temporary(path: Place) -> bool:
    return WORKSHOP in path.parts or bool(TEMPORARY.search(path.name))


def _owner(path: Place, root: Place) -> Place:
    depth = len(list(itertools.takewhile(lambda name: not re.search(r"[*?[]", name), root.parts)))
    folders = [path.parent]
    while len(folders[-1].parts) > depth:
        folders.append(folders[-1].parent)
    for folder in reversed(folders):
        if dump_of(folder.name):
            return folder
        if folder.name == WORKSHOP:
            return folder.parent
    return path.parent if len(folders) > 1 else path
