import os
import sys

import pytest

from curriculum_pipeline.defs.spread import PARTS_PER_RUN, STEPS_PER_RUN, backfill_policy
from curriculum_pipeline.errors import UserError
from curriculum_pipeline_tests.deploy.rendering import printed


@pytest.mark.parametrize(("given", "size"), [("", None), ("64", 64)])
def test_a_backfill_is_one_run_unless_the_deployment_gives_a_size(monkeypatch, given, size):
    monkeypatch.setenv(PARTS_PER_RUN, given)
    assert backfill_policy(PARTS_PER_RUN).max_partitions_per_run == size


@pytest.mark.parametrize("given", ["0", "-1", "many"])
def test_a_bad_size_is_refused_by_name(monkeypatch, given):
    monkeypatch.setenv(PARTS_PER_RUN, given)
    with pytest.raises(UserError, match=PARTS_PER_RUN):
        backfill_policy(PARTS_PER_RUN)


def test_the_assets_take_the_deployments_sizes():
    code = """from curriculum_pipeline.defs.assets import read_parts, shards
print(*(asset.backfill_policy.max_partitions_per_run for asset in (read_parts, shards)))"""
    assert printed(sys.executable, "-c", code, env=os.environ | {PARTS_PER_RUN: "64", STEPS_PER_RUN: "8"}) == "64 8\n"
