"""Faults as a real server reports them."""

import pytest

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.client import check_endpoint


def test_another_models_name_is_noticed(llama, role, store, budget):
    with pytest.raises(UserError, match=r"model is unknown \(the server has smollm2\)"):
        check_endpoint(role(model="Qwen/Qwen3.5-0.8B", urls=[llama]), store, budget)
