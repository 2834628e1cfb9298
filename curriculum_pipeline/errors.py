"""The one error that users are meant to see."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A fault that the user can mend. The message names the file, the place, the cause and the way out."""


@contextmanager
def blame(place: object, problem: str, *kinds: type[BaseException]) -> Iterator[None]:
    """Turn a library's exception into a message about the user's file."""
    try:
        yield
    except UserError:
        raise
    except kinds as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UserError(f"{place}: {problem} ({cause})") from error


@contextmanager
def naming_a_full_disk(*folders: object) -> Iterator[None]:
    """Arrow, SQLite and Dagster each report it in their own way, often as the cause of another fault."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not re.search("No space left on device|Disk quota exceeded|disk is full", str(cause)):
            cause = cause.__cause__ or cause.__context__
        if not cause:
            raise
        raise UserError(
            f"{' or '.join(dict.fromkeys(map(str, folders)))}: the disk is full. Free some space, as with "
            "`curriculum gc`. The same command then goes on from the parts that are done."
        ) from error
