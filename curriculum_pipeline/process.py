"""How a process of our own is tuned. It imports nothing, so that it can come first."""

import gc


def collect_rarely() -> None:
    """Imports make many objects and little garbage. Searching them for cycles adds a quarter to their time."""
    gc.set_threshold(200_000)
