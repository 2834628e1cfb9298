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
        seen: list[BaseException] = [error]
        # Dagster raises a step's fault again inside its own, which makes the chain a circle.
        while (cause := seen[-1].__cause__ or seen[-1].__context__) and cause not in seen:
            seen.append(cause)
        if not any(re.search("No space left on device|Disk quota exceeded|disk is full", str(each)) for each in seen):
            raise
        raise UserError(
            f"{' or '.join(dict.fromkeys(map(str, folders)))}: the disk is full. Free some space, as with "
            "`curriculum gc`. The same command then goes on from the parts that are done."
        ) from error
