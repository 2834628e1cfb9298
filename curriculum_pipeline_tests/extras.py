"""The probe's extra is optional for a user, and never for CI."""

import importlib
import os

import pytest


def require_torch():
    return (importlib.import_module if os.environ.get("CI") else pytest.importorskip)("torch")
