"""Dagster's own daemon, watching a folder."""

import os
import subprocess
import sysconfig
from contextlib import contextmanager, suppress

import psutil

from curriculum_pipeline.defs.instance import WORKSPACE, dagster_home
from curriculum_pipeline.defs.runs import open_instance


@contextmanager
def daemon(watch_file):
    with open_instance() as instance, watch_file.with_suffix(".log").open("w") as log:
        environment = os.environ | {"DAGSTER_HOME": str(dagster_home()), "CURRICULUM_WATCH": str(watch_file)}
        command = [f"{sysconfig.get_path('scripts')}/dagster-daemon", "run", "-w", WORKSPACE]
        process = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            yield instance
        finally:
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


def launched(instance):
    """The runs that the daemon launched, oldest first."""
    return [record for record in instance.get_run_records(ascending=True) if record.dagster_run.remote_job_origin]
