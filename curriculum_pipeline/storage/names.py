"""The names of working state."""

import os
import re
from pathlib import Path

import orjson
import xxhash

LEDGER = ".curriculum-files.json"  # Marks an output folder, and lists the files that builds put there.


def home() -> Path:
    return Path(os.environ.get("CURRICULUM_HOME") or ".curriculum").expanduser().resolve()


def key_of(*causes: object) -> str:
    """Name a result by everything that made it."""
    return xxhash.xxh3_128_hexdigest(orjson.dumps(causes, option=orjson.OPT_SORT_KEYS))


def slug(name: str) -> str:
    """Plain enough for a folder, a partition's key or a tag."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name)
