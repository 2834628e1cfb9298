"""The one error that users are meant to see."""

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
