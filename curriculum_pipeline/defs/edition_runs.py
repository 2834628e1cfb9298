"""What Dagster's database says of an edition's runs."""

import time
from contextlib import suppress

import dagster as dg

from curriculum_pipeline.editions.backfill import Try
from curriculum_pipeline.editions.settings import WatchSettings

State = dg.DagsterRunStatus
OVERDUE = "curriculum/overdue"
FAILURES = {
    dg.DagsterEventType.STEP_FAILURE,
    dg.DagsterEventType.RESOURCE_INIT_FAILURE,
    dg.DagsterEventType.RUN_FAILURE,
}


def try_of(instance: dg.DagsterInstance, record: dg.RunRecord, watch: WatchSettings) -> Try:
    """A run whose machine went down says for ever that it is running, so one that is overdue is ended here."""
    run, now = record.dagster_run, time.time()
    if run.is_finished:
        if run.is_success:
            return Try(run.run_id, "done", record.end_time or 0)
        is_cancelled = run.status == State.CANCELED and OVERDUE not in run.tags
        return Try(run.run_id, "cancelled" if is_cancelled else "failed", record.end_time or 0)
    if run.status == State.QUEUED or now < record.update_timestamp.timestamp() + 3600 * watch.timeout_hours:
        return Try(run.run_id, "running", now)
    instance.add_run_tags(run.run_id, {OVERDUE: "true"})
    with suppress(Exception):  # Its process or its launcher may be gone.
        instance.run_launcher.terminate(run.run_id)
    instance.report_run_failed(run, f"It did not end within `timeout_hours`, which is {watch.timeout_hours:g}.")
    return Try(run.run_id, "running", now)


def cause_of(instance: dg.DagsterInstance, lost: Try) -> tuple[str, bool]:
    """Why the run failed, and whether that may be a file's fault."""
    events = [record.event_log_entry for record in instance.get_records_for_run(lost.run, of_type=FAILURES).records]
    for event in events:
        error, last = getattr(event.get_dagster_event().event_specific_data, "error", None), None
        while error:
            last = error.message.partition(": ")[2].strip() or error.message
            if error.cls_name in ("UserError", "ServiceError", "Conflict", "Damaged"):
                return last, error.cls_name == "UserError"
            error = error.cause
        if last:
            return f"Run {lost.run} failed: {last.rstrip('.')}.", False
    if lost.state == "done":
        return f"Run {lost.run} did not find the files that the watcher did. Can it reach the roots?", False
    return " ".join([f"Run {lost.run} ended as {lost.state}.", *(event.message for event in events)]), False
