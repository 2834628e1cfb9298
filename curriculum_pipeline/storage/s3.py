"""S3, with whatever credentials, region and endpoint boto3 finds in the environment."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import boto3
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage.places import Remote, ServiceError, Status

Result = TypeVar("Result")
# Seconds between tries of a whole transfer. boto3 retries a request, but not a reply that breaks off.
PAUSES = (1, 2, 4, 8, 16)
PASSING = (exceptions.HTTPClientError, exceptions.ConnectionError, exceptions.IncompleteReadError)
# The workers already fill the cores and the network.
TRANSFERS = TransferConfig(multipart_threshold=1 << 30, multipart_chunksize=1 << 28, use_threads=False)
CONFIG = Config(
    retries={"mode": "standard"},
    max_pool_connections=32,
    connect_timeout=10,
    s3={"payload_signing_enabled": False},  # An upload has a CRC already, and SHA-256 costs as much as sending it.
)


class Conflict(UserError):
    """The file is not in the version that the request was conditional on."""


def status(path: Remote) -> Status | None:
    with suppress(FileNotFoundError):
        if "/" in path.key:
            reply = _ask(path, lambda client: client.head_object(**_address(path)))
            return Status(reply["ContentLength"], reply["ETag"], reply["LastModified"].timestamp())
    return None


def listing(folder: Remote) -> Iterator[tuple[Remote, Status]]:
    for item in (item for page in _pages(folder) for item in page.get("Contents", ())):
        if not item["Key"].endswith("/"):  # Consoles make such keys to show an empty folder.
            yield _beside(folder, item["Key"]), Status(item["Size"], item["ETag"], item["LastModified"].timestamp())


def children(folder: Remote) -> Iterator[Remote]:
    for page in _pages(folder, Delimiter="/"):
        yield from (_beside(folder, item["Prefix"][:-1]) for item in page.get("CommonPrefixes", ()))
        yield from (_beside(folder, item["Key"]) for item in page.get("Contents", ()) if item["Key"][-1] != "/")


def read(path: Remote, span: tuple[int, int] | None = None, version: str | None = None) -> bytes:
    request = _address(path) | ({"IfMatch": version} if version else {})
    if span:
        request["Range"] = f"bytes={span[0]}-{span[1] - 1}"
    return _ask(path, lambda client: client.get_object(**request)["Body"].read())


def upload(draft: Path, path: Remote) -> None:
    def send(client: Any) -> None:
        with draft.open("rb") as file:
            if draft.stat().st_size < TRANSFERS.multipart_threshold:
                client.put_object(Body=file, **_address(path))
            else:
                client.upload_fileobj(file, **_address(path), Config=TRANSFERS)

    _ask(path, send)


def swap(path: Remote, content: bytes, version: str | None) -> str:
    """Write a file only if it is in this version, or with none, only if it is absent. Gives the new version."""
    condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
    return _ask(path, lambda client: client.put_object(Body=content, **_address(path), **condition)["ETag"])


def copy(source: Remote, target: Remote) -> None:
    _ask(source, lambda client: client.copy(_address(source), **_address(target), Config=TRANSFERS))


def delete(paths: Sequence[Remote]) -> None:
    """Of one bucket."""

    def send(batch: Sequence[Remote]) -> None:
        request = {"Objects": [{"Key": _address(path)["Key"]} for path in batch], "Quiet": True}
        reply = _ask(batch[0], lambda client: client.delete_objects(Bucket=batch[0].parts[1], Delete=request))
        for fault in reply.get("Errors", ()):
            raise ServiceError(f"{_beside(batch[0], fault['Key'])}: S3 did not delete it ({fault['Code']}).")

    for start in range(0, len(paths), 1000):
        send(paths[start : start + 1000])


def _address(path: Remote) -> dict[str, str]:
    bucket, _, key = path.key.partition("/")
    return {"Bucket": bucket, "Key": key}


def _beside(path: Remote, key: str) -> Remote:
    return Remote(path.scheme, f"{path.parts[1]}/{key}")


def _pages(folder: Remote, **options: str) -> Iterator[dict[str, Any]]:
    bucket, prefix = _address(folder / "").values()
    while True:
        page = _ask(folder, lambda client: client.list_objects_v2(Bucket=bucket, Prefix=prefix, **options))
        yield page
        if not page["IsTruncated"]:
            return
        options["ContinuationToken"] = page["NextContinuationToken"]


@lru_cache(maxsize=1)
def _client(environment: tuple[tuple[str, str], ...]) -> Any:
    """One for each setting of the `AWS_` variables, which a long-lived process may change."""
    return boto3.Session().client("s3", config=CONFIG)


def _ask(path: Remote, request: Callable[[Any], Result]) -> Result:
    pauses = iter(PAUSES)
    while True:
        try:
            return request(_client(tuple((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))))
        except exceptions.ClientError as error:
            code, number = error.response["Error"].get("Code"), error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code == "NoSuchBucket":
                raise ServiceError(f"{path}: there is no bucket {path.parts[1]}. Create it first.") from None
            if number == 404:
                raise path.missing() from None
            if number in (409, 412, 416):
                raise Conflict(f"{path}: changed while it was in use. Run the command again.") from None
            # The server's own message is left out, since it can quote the access key.
            if number < 500 or code == "XMinioStorageFull" or not (pause := next(pauses, 0)):
                advice = "Check the AWS credentials and their rights" if number == 403 else "Run the command again"
                raise ServiceError(f"{path}: S3 answered {number} ({code}). {advice}.") from None
        except PASSING as error:
            if not (pause := next(pauses, 0)):
                raise ServiceError(f"{path}: no answer from S3 ({error}). Check AWS_ENDPOINT_URL.") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise ServiceError(f"{path}: {' '.join(str(error).split())}. Check the AWS settings.") from None
        time.sleep(pause)
