"""Names for a process by which a later one can tell whether it is still there."""

import socket
from contextlib import suppress
from pathlib import Path

import psutil


def this_machine() -> str:
    """Containers on one host can share its name and still number their processes apart."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {psutil.boot_time():.0f} {namespace.readlink() if namespace.exists() else ''}"


def process_identity(pid: int) -> list[int] | None:
    with suppress(psutil.NoSuchProcess):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            return [pid, int(process.create_time())]
    return None
