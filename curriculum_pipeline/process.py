"""How a process of our own is tuned."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_rarely() -> None:
    """Imports make many objects and little garbage. Searching them for cycles adds a quarter to their time."""
    gc.set_threshold(200_000)


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """The same for a call in someone else's process, whose own setting returns afterwards."""
    before = gc.get_threshold()
    collect_rarely()
    try:
        yield
    finally:
        gc.set_threshold(*before)
