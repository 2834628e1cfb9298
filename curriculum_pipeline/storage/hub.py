"""The Hugging Face Hub, which is only read. `HF_TOKEN` and `HF_ENDPOINT` apply as usual.

The Hub allows far fewer calls to its API than downloads, so a read makes none.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

from huggingface_hub import HfApi, HfFileSystem, constants, hf_hub_url
from huggingface_hub.errors import EntryNotFoundError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff  # type: ignore[attr-defined]

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage.places import Remote, ServiceError, Status


def status(path: Remote) -> Status | None:
    with _asking(path):
        name, repository = _locate(path)
        entries = HfApi().get_paths_info(paths=name, **repository) if name else []
        return next((_status(entry) for entry in entries if isinstance(entry, RepoFile)), None)


def listing(folder: Remote) -> Iterator[tuple[Remote, Status]]:
    return ((path, _status(entry)) for path, entry in _tree(folder, True) if isinstance(entry, RepoFile))


def children(folder: Remote) -> Iterator[Remote]:
    return (path for path, _ in _tree(folder, False))


def read(path: Remote, span: tuple[int, int] | None = None, version: str | None = None) -> bytes:
    """The Hub has no conditional read, so a reader checks `status` when it is done."""
    with _asking(path):
        name, repository = _locate(path)
        headers = build_hf_headers() | ({"Range": f"bytes={span[0]}-{span[1] - 1}"} if span else {})
        url = hf_hub_url(filename=name, **repository)
        reply = http_backoff("GET", url, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
        hf_raise_for_status(reply)
        # A mirror may answer with the whole file.
        return reply.content[slice(*span)] if span and reply.status_code == 200 else reply.content


def upload(draft: Path, path: Remote) -> None:
    _refuse(path)


def copy(source: Remote, target: Remote) -> None:
    _refuse(target)


def delete(paths: Sequence[Remote]) -> None:
    _refuse(paths[0])


def _refuse(path: Remote) -> NoReturn:
    raise UserError(f"{path}: the Hugging Face Hub can only be read. Write to a folder or to s3://.")


def _status(entry: RepoFile) -> Status:
    return Status(entry.size, entry.blob_id, 0)


def _tree(folder: Remote, recursive: bool) -> Iterator[tuple[Remote, object]]:
    with suppress(FileNotFoundError), _asking(folder):
        name, repository = _locate(folder)
        prefix = f"{name}/" if name else ""
        for entry in HfApi().list_repo_tree(path_in_repo=name or None, recursive=recursive, **repository):
            if entry.path.startswith(prefix):
                yield folder / entry.path.removeprefix(prefix), entry


def _locate(path: Remote) -> tuple[str, dict[str, Any]]:
    """Its name in its repository, and the keywords that name that."""
    try:
        found: Any = _resolver(constants.ENDPOINT).resolve_path(path.key)
    except FileNotFoundError:
        _resolver.cache_clear()  # It may be there next time.
        raise ServiceError(
            f"{path}: the Hugging Face Hub has no such data set or revision. For a private one, set HF_TOKEN."
        ) from None
    return found.path_in_repo, {"repo_id": found.repo_id, "repo_type": found.repo_type, "revision": found.revision}


@lru_cache(maxsize=1)
def _resolver(endpoint: str) -> HfFileSystem:
    """It remembers which repositories exist. It would remember listings too, and so never see a new dump."""
    return HfFileSystem(endpoint=endpoint, skip_instance_cache=True)


@contextmanager
def _asking(path: Remote) -> Iterator[None]:
    try:
        yield
    except EntryNotFoundError:
        raise path.missing() from None
    except UserError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ServiceError(f"{path}: the Hugging Face Hub did not supply it ({cause}).") from None
