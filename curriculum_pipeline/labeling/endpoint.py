"""A model, where it is served, and how hard to press it."""

import os
import re
from typing import Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from curriculum_pipeline.errors import UserError

SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")


class Endpoint(BaseModel):
    """Holds the name of a key's variable and never the key, so it is safe to log and to store."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    model: str = Field(min_length=1)
    urls: tuple[str, ...] = Field((), description="Servers of the model, such as http://127.0.0.1:8000/v1.")
    key_variable: str = Field(pattern=r"^[A-Z_][A-Z0-9_]*$", description="The environment variable with the key.")
    input_price: float | None = Field(None, ge=0, description="Dollars for a million tokens read.")
    output_price: float | None = Field(None, ge=0, description="Dollars for a million tokens written.")
    in_flight: int = Field(ge=1, description="Requests kept open at each server.")
    max_tokens: int = Field(ge=1, description="The longest reply, hidden reasoning included.")
    timeout: float = Field(120, gt=0, description="Seconds to wait for a reply.")
    attempts: int = Field(8, ge=1, description="Tries for each request.")
    backoff: float = Field(1, ge=0, description="Seconds before the second try; each further wait doubles.")
    max_failed: float = Field(0.05, ge=0, le=1, description="The share of documents that may be left unlabelled.")
    retry_unusable: bool = Field(False, description="Pay again for stored replies that gave no label.")

    @field_validator("urls")
    @classmethod
    def _are_plain(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        bases = []
        for url in urls:
            parts = urlsplit(url.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError("expected an address such as http://127.0.0.1:8000/v1")
            if "@" in parts.netloc or parts.query or parts.fragment:
                raise ValueError("an address cannot hold a password or a query; put the key in the environment")
            path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
            bases.append(f"{parts.scheme}://{parts.netloc}{path}")
        return tuple(dict.fromkeys(bases))

    @model_validator(mode="after")
    def _has_both_prices(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both `input_price` and `output_price`, or neither")
        return self

    def key(self) -> str | None:
        key = os.environ.get(self.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UserError(f"{self.key_variable}: the key holds a line break or a stray character. Set it again.")
        return key or None

    def redact(self, text: str) -> str:
        """Servers quote the key that they refused, and LiteLLM may have taken it from any provider's variable."""
        secrets = {value.strip() for name, value in os.environ.items() if SECRET_NAME.search(name) and len(value) > 7}
        for secret in sorted(filter(None, {*secrets, self.key() or ""}), key=len, reverse=True):
            text = text.replace(secret, "[key]")
        return re.sub(r"\bsk-[\w*-]+", "[key]", text)


class Teacher(Endpoint):
    """Any model that LiteLLM can call. GEPA's reflection model is one too."""

    model: str = Field("gpt-5.4-mini", min_length=1)
    key_variable: str = Field("CURRICULUM_TEACHER_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    in_flight: int = Field(16, ge=1)
    max_tokens: int = Field(4000, ge=1)


class Labeler(Endpoint):
    """A small model behind one or several OpenAI-compatible servers."""

    model: str = Field("Qwen/Qwen3.5-0.8B", min_length=1)
    urls: tuple[str, ...] = Field(("http://127.0.0.1:8000/v1",), min_length=1)
    key_variable: str = Field("CURRICULUM_LABELER_KEY", pattern=r"^[A-Z_][A-Z0-9_]*$")
    in_flight: int = Field(256, ge=1)
    max_tokens: int = Field(32, ge=1)
