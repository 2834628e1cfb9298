"""How a backfill is cut into runs. On one machine a run fills the cores, but on a cluster each run is a pod."""

import os

import dagster as dg

from curriculum_pipeline.errors import UserError

PARTS_PER_RUN, STEPS_PER_RUN = "CURRICULUM_PARTS_PER_RUN", "CURRICULUM_STEPS_PER_RUN"


def backfill_policy(variable: str) -> dg.BackfillPolicy:
    if not (size := os.environ.get(variable, "").strip()):
        return dg.BackfillPolicy.single_run()
    if not (size.isdecimal() and int(size)):
        raise UserError(f"{variable}: {size!r} is not a number above 0. Correct it, or unset it for one run.")
    return dg.BackfillPolicy.multi_run(int(size))
