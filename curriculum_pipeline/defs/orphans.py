"""A command's runs have no launcher to watch them. If it is killed, they would show as running for ever."""

import os

import dagster as dg

from curriculum_pipeline.storage import key_of
from curriculum_pipeline.storage.holders import process_identity, this_machine

TAG = "curriculum/process"
UNFINISHED = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]


def process_tag() -> dict[str, str]:
    return {TAG: _identity(os.getpid())}


def is_of_a_command(run: dg.DagsterRun) -> bool:
    """A run that the UI executes again inherits the tag."""
    return TAG in run.tags and run.remote_job_origin is None


def end_orphans(instance: dg.DagsterInstance) -> int:
    """Mark them as failed, and count them. Only this machine's processes can be known to be gone."""
    ended = 0
    for run in instance.get_runs(dg.RunsFilter(statuses=[*UNFINISHED, dg.DagsterRunStatus.CANCELING])):
        if is_of_a_command(run):
            machine, pid, _ = run.tags[TAG].split("-")
            if machine == _this_machine() and _identity(int(pid)) != run.tags[TAG]:
                instance.report_run_failed(run, "Its process was killed. The same command goes on from where it was.")
                ended += 1
    return ended


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def killed_commands(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Marks the runs of a command that was killed as failed."""
    return dg.SkipReason(f"Ended {end_orphans(context.instance)} runs.")


def _this_machine() -> str:
    return key_of(this_machine())[:8]


def _identity(pid: int) -> str:
    return f"{_this_machine()}-{pid}-{(process_identity(pid) or [0])[-1]}"
