"""What can go wrong with a request, and what to tell the user."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto
from typing import Self

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.endpoint import Endpoint

UNKNOWN_MODEL = re.compile(r"model_not_found|(unknown|invalid) model|model.{0,200}(not found|not exist)", re.I)


class Kind(Enum):
    KEY = auto()
    MODEL = auto()
    QUOTA = auto()
    ADDRESS = auto()
    UNREACHABLE = auto()
    TIMEOUT = auto()
    BUSY = auto()
    BROKEN = auto()
    REJECTED = auto()


class Fault(Exception):
    """`detail` is the server's own words, and may quote a key: show it only through `explain`."""

    def __init__(self, kind: Kind, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(kind.name)
        self.kind, self.detail, self.retry_after = kind, detail, retry_after

    @classmethod
    def from_status(cls, status: int, body: str, headers: Mapping[str, str]) -> Self:
        if status == 402 or "insufficient_quota" in body or "exceeded your current quota" in body:
            kind = Kind.QUOTA
        elif status in (400, 403, 404) and UNKNOWN_MODEL.search(body):
            kind = Kind.MODEL
        elif status in (401, 403):
            kind = Kind.KEY
        elif status in (404, 405) or 300 <= status < 400:
            kind = Kind.ADDRESS
        elif status in (429, 503, 529):
            kind = Kind.BUSY
        elif status in (200, 408, 409) or status >= 500:
            kind = Kind.BROKEN
        else:
            kind = Kind.REJECTED
        return cls(kind, f"HTTP {status}: {body}", retry_after(headers))

    def explain(self, endpoint: Endpoint, url: str | None) -> UserError:
        cause, way_out = {
            Kind.KEY: ("the key is wrong or missing", f"Set {endpoint.key_variable} to a valid key."),
            Kind.MODEL: ("the model is unknown", "Check the model's name."),
            Kind.QUOTA: ("the account has no credit", "Add credit, then run again."),
            Kind.ADDRESS: ("this is not a chat API", "Check the address, which usually ends in /v1."),
            Kind.UNREACHABLE: ("the server is unreachable", "Check the address, and that the server has started."),
            Kind.TIMEOUT: ("the server did not answer in time", "Check it, lower `in_flight` or raise `timeout`."),
            Kind.BUSY: ("the server is busy", "Run again later, or lower `in_flight`."),
            Kind.BROKEN: ("the server failed", "See its log, or run again later."),
            Kind.REJECTED: ("the server rejected a request", "It must accept a JSON schema and the prompt's length."),
        }[self.kind]
        detail = " ".join(endpoint.redact(self.detail).split())[:300]
        place = f"{endpoint.model} at {url}" if url else endpoint.model
        return UserError(f"{place}: {cause}{f' ({detail})' if detail else ''}. {way_out}")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date."""
    value = {name.lower(): value for name, value in headers.items()}.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        date = parsedate_tz(value)
        seconds = mktime_tz(date) - time.time() if date else math.nan
    return max(0.0, seconds) if math.isfinite(seconds) else None
