"""Which server takes the next request, and when."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(eq=False)
class Server:
    url: str | None
    """None leaves the address to the provider."""
    open_requests: int = 0
    resumes: float = 0

    def pause(self, seconds: float) -> None:
        self.resumes = max(self.resumes, time.monotonic() + seconds)


def choose(servers: Sequence[Server], in_flight: int, failed: Counter[Server]) -> Server | None:
    """The least busy of the running servers that have failed this request least. None: wait."""
    now = time.monotonic()
    running = [server for server in servers if server.resumes <= now]
    best = min(running, key=lambda server: (failed[server], server.open_requests), default=None)
    return best if best and best.open_requests < in_flight else None
