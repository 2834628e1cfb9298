"""What a model costs, from the list that LiteLLM ships. It is read as a file, since the import takes seconds."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import orjson

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.endpoint import Endpoint
from curriculum_pipeline.labeling.prompts import Request


@dataclass(frozen=True)
class Price:
    """Dollars a token."""

    read: float
    written: float

    @property
    def free(self) -> bool:
        return self.read == self.written == 0

    def of(self, read: float, written: float) -> float:
        return read * self.read + written * self.written

    def at_most(self, request: Request) -> float:
        """No token is shorter than a byte."""
        return self.of(len(orjson.dumps(request)), request["max_tokens"])


def price_of(endpoint: Endpoint) -> Price:
    """The price given, else the one listed. An unlisted model on the user's own server is free."""
    if endpoint.input_price is not None and endpoint.output_price is not None:
        return Price(endpoint.input_price / 1e6, endpoint.output_price / 1e6)
    for name in (endpoint.model, endpoint.model.partition("/")[2]):
        listed = _price_list().get(name, {})
        if "input_cost_per_token" in listed and "output_cost_per_token" in listed:
            return Price(listed["input_cost_per_token"], listed["output_cost_per_token"])
    if endpoint.urls:
        return Price(0, 0)
    raise UserError(
        f"Unknown model `{endpoint.model}`: it has no listed price, so spending cannot be capped. "
        "Check the name, or give its server's address, or its `input_price` and `output_price`."
    )


@cache
def _price_list() -> dict[str, Any]:
    path = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    return orjson.loads(Path(str(path)).read_bytes())
