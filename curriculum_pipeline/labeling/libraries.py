"""LiteLLM and DSPy, imported on first use and told to fetch nothing."""

import importlib
import os
from typing import Any

OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    # In its default mode LiteLLM loads keys from any .env file that it finds above itself.
    "LITELLM_MODE": "PRODUCTION",
}


def load(name: str) -> Any:
    for variable, value in OFFLINE.items():
        os.environ.setdefault(variable, value)
    return importlib.import_module(name)
