"""The schedule and the sensor start an edition. One more sensor, which is always on, sees it through.

Only that one requests the later runs, so none is requested twice however many are watching.
"""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import dagster as dg

from curriculum_pipeline.defs.edition_jobs import TAKE_IN, publish_edition, read_new_parts, take_in_config, take_in_job
from curriculum_pipeline.defs.edition_runs import cause_of, try_of
from curriculum_pipeline.editions import making
from curriculum_pipeline.editions.backfill import PUBLISH, Backfill, Reminder, Try, decide
from curriculum_pipeline.editions.faults import give_up
from curriculum_pipeline.editions.intake import Intake
from curriculum_pipeline.editions.looking import look
from curriculum_pipeline.editions.settings import VARIABLE, WatchSettings
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage import key_of
from curriculum_pipeline.storage.files import remove

SHELF, EDITION, BACKFILL, TASK = (f"curriculum/{name}" for name in ("editions", "edition", "backfill", "task"))
NO_RETRIES = {"dagster/max_retries": "0"}  # A deployment's own retries would run beside these.
FOLLOW_SECONDS, LAUNCH_SECONDS = 10, 30
AGAIN = f"Mend it, or try again with `curriculum edition` or the job `{TAKE_IN}`."
Tick = list[dg.RunRequest] | dg.SkipReason
# Ticks that fall together are threads of one process, and a requested run reaches the database a moment later.
_turn = threading.Lock()
_requested: dict[tuple[str, str, str | None], float] = {}


def start(watch: WatchSettings, instance: dg.DagsterInstance, remind: bool) -> Tick:
    """Request the run that takes in the next edition, if one is due. `remind` is for ticks that are far apart."""
    shelf, now = Shelf(watch.out), time.time()

    def later(at: float | None, reason: str) -> Tick:
        if remind and at:
            Reminder(at=at).save(shelf.note("reminder"))
        return dg.SkipReason(reason)

    records = instance.get_run_records(dg.RunsFilter(job_name=TAKE_IN, tags=_tags(watch)), watch.retries + 1)
    tries = [try_of(instance, record, watch) for record in records]
    if shelf.note("backfill").is_file() or any(run.state == "running" for run in tries):
        return later(now, "An edition is under way.")
    making.settle(shelf)
    found = look(watch)
    if not (intake := found.intake):
        if remind:
            remove([shelf.note("reminder")])
        skipped = later(found.quiet_at, " ".join(found.remarks[:10]) or "Nothing new.")
        if found.faults:
            raise UserError(" ".join([*itertools.islice(found.faults.values(), 10), AGAIN]))
        return skipped
    count = len(list(itertools.takewhile(lambda record: record.dagster_run.tags.get(EDITION) == intake.name, records)))
    # Had one of these tries come to anything, this intake would no longer be due.
    earlier = [run._replace(state="failed") if run.state == "done" else run for run in tries[:count][::-1]]
    step = decide([TAKE_IN], {TAKE_IN: earlier}, watch, now)
    if step.lost:
        raise _abandon(shelf, intake, instance, tries[0])
    key = str(shelf.folder), intake.name, tries[0].run if tries else None
    if not step.start or now < _requested.get(key, 0) + LAUNCH_SECONDS:
        return later(now + FOLLOW_SECONDS, f"Edition {intake.edition} is about to start.")
    _requested[key] = now
    if remind:  # In case the run fails.
        Reminder(at=now).save(shelf.note("reminder"))
    tags = _tags(watch) | {EDITION: intake.name}
    return [dg.RunRequest(job_name=TAKE_IN, run_config=take_in_config(watch, at=time.time()), tags=tags)]


def follow(watch: WatchSettings, instance: dg.DagsterInstance) -> Tick:
    shelf, now = Shelf(watch.out), time.time()
    if not (backfill := Backfill.find(shelf.note("backfill"))):
        if (reminder := Reminder.find(shelf.note("reminder"))) and now >= reminder.at:
            Reminder(at=now + watch.poll_seconds).save(shelf.note("reminder"))  # In case the look fails.
            return start(watch, instance, remind=True)
        return dg.SkipReason("No edition is under way.")
    path = shelf.intake(backfill.intake)
    if backfill.edition <= shelf.latest() or not path.is_file():
        remove([shelf.note("backfill")])
        return dg.SkipReason(f"The latest edition is {shelf.latest()}.")
    tries = defaultdict(list)
    for record in instance.get_run_records(dg.RunsFilter(tags={BACKFILL: backfill.run}), ascending=True):
        tries[record.dagster_run.tags[TASK]].append(try_of(instance, record, watch))
    spans = {f"read-{number}": span for number, span in enumerate(backfill.ranges)}
    done = sum(tries[task][-1].state == "done" for task in spans if tries[task])
    step = decide(list(spans) if done < len(spans) else [PUBLISH], tries, watch, now)
    if step.lost:
        error = _abandon(shelf, Intake.load(path), instance, step.lost)
        remove([shelf.note("backfill")])
        raise error

    def request(task: str) -> dg.RunRequest:
        tags = _tags(watch) | NO_RETRIES | {EDITION: backfill.intake, BACKFILL: backfill.run, TASK: task}
        key, config = f"{backfill.run}-{task}-{len(tries[task])}", {"config": {"intake": str(path)}}
        if task == PUBLISH:
            return dg.RunRequest(key, {"ops": {"publish_and_point": config}}, tags, job_name=publish_edition.name)
        tags |= zip(
            ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end"), spans[task], strict=True
        )
        return dg.RunRequest(key, {"resources": {"build": config}}, tags, job_name=read_new_parts.name)

    progress = f"Edition {backfill.edition}: {done} of {len(spans)} runs have read their parts."
    return list(map(request, step.start)) or dg.SkipReason(progress)


def _abandon(shelf: Shelf, intake: Intake, instance: dg.DagsterInstance, lost: Try) -> UserError:
    cause, may_be_a_file = cause_of(instance, lost)
    if give_up(shelf, intake, cause, may_be_a_file):  # The other dumps can go ahead without that one.
        Reminder(at=0).save(shelf.note("reminder"))
    return UserError(f"Gave up edition {intake.edition}. {cause} {AGAIN}")


def _tags(watch: WatchSettings) -> dict[str, str]:
    return {SHELF: key_of(str(watch.out))[:12]}


def definitions(path: Path | None) -> dg.Definitions:
    """Each tick reads the watch file again. Only what times the ticks is fixed here."""
    watch = WatchSettings.load(path) if path else None
    timing = watch or WatchSettings.model_validate({"inputs": ".", "out": "."})
    take_in = take_in_job(watch, NO_RETRIES | (_tags(watch) if watch else {}))

    def tick(act: Callable[[WatchSettings], Tick]) -> Tick:
        if not path:
            return dg.SkipReason(f"Name a watch file with `curriculum ui --watch FILE`, or in {VARIABLE}.")
        with _turn:
            return act(WatchSettings.load(path))

    with blame(path, "`cron` is not a schedule such as '0 3 * * *'", dg.DagsterInvalidDefinitionError):

        @dg.schedule(
            cron_schedule=timing.cron or WatchSettings.model_fields["cron"].default,
            job=take_in,
            default_status=dg.DefaultScheduleStatus["RUNNING" if watch and watch.cron else "STOPPED"],
            description="Looks for new dumps, and starts an edition once they are complete.",
        )
        def new_dumps_schedule(context: dg.ScheduleEvaluationContext) -> Tick:
            return tick(lambda settings: start(settings, context.instance, remind=True))

    @dg.sensor(
        job=take_in,
        minimum_interval_seconds=timing.poll_seconds,
        default_status=dg.DefaultSensorStatus["RUNNING" if timing.sensor else "STOPPED"],
        description="As the schedule, for those who want it sooner.",
    )
    def new_dumps_sensor(context: dg.SensorEvaluationContext) -> Tick:
        return tick(lambda settings: start(settings, context.instance, remind=False))

    @dg.sensor(
        jobs=[take_in, read_new_parts, publish_edition],
        minimum_interval_seconds=min(timing.poll_seconds, FOLLOW_SECONDS),
        default_status=dg.DefaultSensorStatus["RUNNING" if watch else "STOPPED"],
        description="Backfills a started edition's new parts, retries failed runs, and publishes. Leave it on.",
    )
    def finish_editions(context: dg.SensorEvaluationContext) -> Tick:
        return tick(lambda settings: follow(settings, context.instance))

    return dg.Definitions(
        jobs=[take_in, read_new_parts, publish_edition],
        schedules=[new_dumps_schedule],
        sensors=[new_dumps_sensor, finish_editions],
    )
