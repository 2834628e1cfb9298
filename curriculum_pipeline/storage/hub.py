"""The Hugging Face Hub, which is only read. `HF_TOKEN` and `HF_ENDPOINT` apply as usual."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from huggingface_hub import HfFileSystem

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage.places import Remote, ServiceError, Status


def status(path: Remote) -> Status | None:
    with suppress(FileNotFoundError), _hub(path) as hub:
        if (entry := hub.info(path.key))["type"] == "file":
            return _status(entry)
    return None


def listing(folder: Remote) -> Iterator[tuple[Remote, Status]]:
    with suppress(FileNotFoundError), _hub(folder) as hub:
        for name, entry in hub.find(folder.key, detail=True).items():
            yield Remote(folder.scheme, name), _status(entry)


def children(folder: Remote) -> Iterator[Remote]:
    with suppress(FileNotFoundError), _hub(folder) as hub:
        yield from (Remote(folder.scheme, name) for name in hub.ls(folder.key, detail=False) if name != folder.key)


def read(path: Remote, span: tuple[int, int] | None = None, version: str | None = None) -> bytes:
    """The Hub has no conditional read, so a reader checks `status` when it is done."""
    with _hub(path) as hub, hub.open(path.key, cache_type="none") as file:
        start, stop = span or (0, file.size)
        file.seek(start)
        return file.read(stop - start)


def upload(draft: Path, path: Remote) -> None:
    _refuse(path)


def copy(source: Remote, target: Remote) -> None:
    _refuse(target)


def delete(paths: Sequence[Remote]) -> None:
    _refuse(paths[0])


def _refuse(path: Remote) -> NoReturn:
    raise UserError(f"{path}: the Hugging Face Hub can only be read. Write to a folder or to s3://.")


def _status(entry: dict[str, Any]) -> Status:
    return Status(entry["size"], entry["blob_id"], 0)


@contextmanager
def _hub(path: Remote) -> Iterator[Any]:
    try:
        # A shared instance would remember its listings, and so never see a new dump.
        yield HfFileSystem(skip_instance_cache=True)
    except FileNotFoundError:
        raise path.missing() from None
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ServiceError(f"{path}: the Hugging Face Hub did not supply it ({cause}).") from None
