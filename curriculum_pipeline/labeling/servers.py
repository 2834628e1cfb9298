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
    """Of the servers that are neither paused nor full: one that has not failed this request, then the least busy."""
    now = time.monotonic()
    ready = [server for server in servers if server.resumes <= now and server.open_requests < in_flight]
    return min(ready, key=lambda server: (failed[server], server.open_requests), default=None)
