"""An edition's three kinds of run. Each starts from its configuration and DIR alone."""

from typing import Any

import dagster as dg

from curriculum_pipeline.config import validated
from curriculum_pipeline.defs.jobs import JOBS, definitions
from curriculum_pipeline.defs.launch import materialize, unread_keys
from curriculum_pipeline.defs.partitions import PARTS, ranges
from curriculum_pipeline.defs.resources import shared
from curriculum_pipeline.defs.runs import Runs
from curriculum_pipeline.editions import making
from curriculum_pipeline.editions.backfill import Backfill, batches
from curriculum_pipeline.editions.settings import WatchSettings
from curriculum_pipeline.editions.shelf import Shelf
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage import place
from curriculum_pipeline.storage.files import remove

TAKE_IN = "take_in_dumps"


@dg.op(
    config_schema={
        "watch": dg.Field(dg.Permissive(), description="The watch file's settings."),
        "at": dg.Field(float, is_required=False, description="A tick's time. Without it, faults are tried again."),
    }
)
def take_in(context: dg.OpExecutionContext) -> None:
    watch = validated(WatchSettings, context.op_config["watch"], "The run's configuration").anchored()
    shelf, at, instance = Shelf(watch.out), context.op_config.get("at"), context.instance
    if under_way := Backfill.find(shelf.note("backfill")):
        context.log.info(f"Edition {under_way.intake} is already under way.")
        return
    if not at:
        making.forgive(shelf)
    with making.taking_in(watch, at) as found:
        for remark in [*found.remarks, *found.faults.values()]:
            context.log.warning(remark)
        if not found.intake:
            if found.faults:
                raise UserError(" ".join(found.faults.values()))
            return
        with making.open_build(shelf.intake(found.intake.name)) as build:
            build.prepare()
            Runs(definitions(shared(build)), instance, "build", build.settings).execute("survey")
            unread = set(unread_keys(build, instance))
        keys = list(instance.get_dynamic_partitions(str(PARTS.name)))
        spans = [
            span for batch in batches([key for key in keys if key in unread], watch) for span in ranges(keys, batch)
        ]
        Backfill(intake=found.intake.name, run=context.run_id, ranges=spans).save(shelf.note("backfill"))
        remove([shelf.note("reminder")])
    context.add_output_metadata(
        {
            "edition": found.intake.edition,
            "new or changed files": len(found.new),
            "parts to read": len(unread),
            "runs": len(spans),
            "left out": found.intake.left_out,
        }
    )


@dg.op(config_schema={"intake": dg.Field(str, description="The edition's file in DIR/intakes.")})
def publish_and_point(context: dg.OpExecutionContext) -> None:
    making.publish(place(context.op_config["intake"]), lambda build: materialize(build, context.instance))


@dg.job(executor_def=dg.in_process_executor)
def publish_edition() -> None:
    """Orders, writes and publishes an edition whose parts are read, and then moves `latest`."""
    publish_and_point()


read_new_parts = dg.define_asset_job("read_new_parts", JOBS["read"], description="Reads a range of an edition's parts.")


def take_in_config(watch: WatchSettings, **more: float) -> dict[str, Any]:
    return {"ops": {"take_in": {"config": {"watch": watch.model_dump(mode="json"), **more}}}}


def take_in_job(watch: WatchSettings | None, tags: dict[str, str]) -> dg.JobDefinition:
    config: Any = take_in_config(watch) if watch else None

    @dg.job(name=TAKE_IN, config=config, tags=tags, executor_def=dg.in_process_executor)
    def job() -> None:
        """Fixes the next edition's files and adds their partitions. Launch it to try a failed edition again."""
        take_in()

    return job
