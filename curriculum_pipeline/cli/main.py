"""The entry point."""

import argparse
import gc
import os
import sys
import sysconfig
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version

from curriculum_pipeline import api
from curriculum_pipeline.cli import editions
from curriculum_pipeline.cli.distill import add_labels_arguments, distill, labels
from curriculum_pipeline.cli.explain import add_explain_arguments, explain
from curriculum_pipeline.cli.filtering import filter
from curriculum_pipeline.cli.flags import add_flags, settings_of
from curriculum_pipeline.cli.plan import add_export_arguments, export_scores, plan
from curriculum_pipeline.cli.probe import probe
from curriculum_pipeline.config import BuildSettings, PlanSettings, ScoreSettings, TrainSettings
from curriculum_pipeline.distillation.settings import DistillSettings
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.filtering.settings import FilterSettings
from curriculum_pipeline.probe.settings import ProbeSettings
from curriculum_pipeline.process import collect_rarely

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


def build(arguments: argparse.Namespace) -> None:
    """Order a corpus from easy to hard, and write it as token shards."""
    started = time.perf_counter()
    built = api.build(**settings_of(arguments, BuildSettings), progress=True)
    from curriculum_pipeline.cli.summary import summarize

    print(summarize(built, time.perf_counter() - started))


def verify(arguments: argparse.Namespace) -> None:
    """Re-read a build, and check its files and its promises."""
    result = api.verify(arguments.folder)
    for verdict in result.verdicts:
        print(f"{'ok' if verdict.passed else 'BROKEN':<7}{verdict.promise}: {verdict.detail}")
    if result.problems:
        raise UserError("\n".join(result.problems))
    print(f"Verified {len(result.manifest.shards):,} shards, {result.manifest.tokens:,} tokens.")


def score(arguments: argparse.Namespace) -> None:
    """Write a line of JSON with the signals of each document."""
    settings = settings_of(arguments, ScoreSettings)
    scored = api.score(**settings, progress=True)
    print(f"Wrote the scores of {scored.documents:,} documents to {settings['out']}.\nScored by {scored.model}.")
    if scored.empty:
        print(f"{scored.empty:,} texts are null or empty, and their scores are null.")
    if scored.skipped:
        print(f"Skipped {scored.skipped:,} damaged records, whose lines give the cause in `skipped`:")
        print(*(f"  {record}" for record in scored.first_skipped[:5]), sep="\n")
    if scored.leading_tokens_left_out:
        print(f"Left out {scored.leading_tokens_left_out:,} leading tokens that belong to no document in the input.")


def train(arguments: argparse.Namespace) -> None:
    """Train a classifier on labelled documents."""
    settings = settings_of(arguments, TrainSettings)
    model = api.train(**settings)
    from curriculum_pipeline.classifier.evaluate import describe

    print(f"{describe(model.card)}\nWrote {settings['out']}. Use it with --model.")


def ui(arguments: argparse.Namespace) -> None:
    """Open Dagster's UI on the instance that builds write to."""
    from curriculum_pipeline.defs.instance import WORKSPACE, dagster_home
    from curriculum_pipeline.storage import home

    environment = os.environ | {"DAGSTER_HOME": str(dagster_home()), "CURRICULUM_HOME": str(home())}
    environment |= editions.watch_environment(arguments)
    dg = f"{sysconfig.get_path('scripts')}/dg"
    os.execve(dg, [dg, "dev", "-w", str(WORKSPACE), "--host", "127.0.0.1", "--port", str(arguments.port)], environment)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("curriculum", description="Turn a web corpus into shards ordered from easy to hard.")
    top.add_argument("--version", action="version", version=version("curriculum-pipeline"))
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        added = commands.add_parser(
            run.__name__.replace("_", "-"), help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        added.set_defaults(run=run)
        return added

    add_flags(command(build), BuildSettings)
    add_flags(command(plan), PlanSettings)
    add_export_arguments(command(export_scores))
    command(verify).add_argument("folder", metavar="DIR", help="The output folder of a build.")
    add_explain_arguments(command(explain))
    add_flags(command(score), ScoreSettings)
    add_flags(command(filter), FilterSettings)
    add_flags(command(train), TrainSettings)
    add_flags(command(distill), DistillSettings)
    add_labels_arguments(command(labels))
    add_flags(command(probe), ProbeSettings)
    editions.add_edition_arguments(command(editions.edition))
    editions.add_gc_arguments(command(editions.gc))
    editions.add_watch_argument(served := command(ui))
    served.add_argument("--port", type=int, default=3000, help="The port on 127.0.0.1. Default: 3000.")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from the parts that are done.", file=sys.stderr)
        return 130
    return 0


def run() -> int:
    """`main`, in a process of its own."""
    for name in THREAD_LIMITS:  # The workers already fill the cores.
        os.environ.setdefault(name, "1")
    collect_rarely()
    status = main()
    gc.freeze()  # Spares the exit a search for cycles in everything that was imported.
    return status
