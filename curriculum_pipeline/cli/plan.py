"""`curriculum plan` and `curriculum export-scores`."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from curriculum_pipeline import api
from curriculum_pipeline.cli.flags import settings_of
from curriculum_pipeline.config import PlanSettings

if TYPE_CHECKING:
    from curriculum_pipeline.shards.manifest import Outline

BAR = 24


def plan(arguments: argparse.Namespace) -> None:
    """Show a schedule's mix by step, without writing shards."""
    outline = api.plan(**settings_of(arguments, PlanSettings), progress=True)
    from curriculum_pipeline.cli.summary import notes

    print("\n".join([*_table(outline), "", *notes(outline)]))
    print(f"The trainer would read {outline.batches:,} batches of {outline.batch_tokens:,} tokens.")


def export_scores(arguments: argparse.Namespace) -> None:
    """Write every document's signals from a build as one CSV or Parquet file."""
    count = api.export_scores(arguments.folder, arguments.out, overwrite=arguments.overwrite)
    print(f"Wrote the signals of {count:,} documents to {arguments.out}.")


def add_export_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="The output folder of a build.")
    parser.add_argument("--out", required=True, help="The .csv or .parquet file to write.")
    parser.add_argument("--overwrite", action="store_true", help="Replace that file if it exists.")


def _table(outline: "Outline") -> Iterator[str]:
    """The bar draws the first signal."""
    names = [name for name, mean in outline.corpus_means.items() if mean is not None]
    drawn = [step.mean_signals[names[0]] for step in outline.steps]
    low, high = (bound(value for value in drawn if value is not None) for bound in (min, max))

    def row(step: object, stage: str, tokens: int, means: dict[str, float | None]) -> str:
        cells = (
            ("-" if (mean := means[name]) is None else f"{mean:.3f}").rjust(max(len(name), 8) + 2) for name in names
        )
        return f"{step!s:>6}  {stage:<11}{tokens:>15,}{''.join(cells)}"

    yield f"{'step':>6}  {'stage':<11}{'tokens':>15}{''.join(name.rjust(max(len(name), 8) + 2) for name in names)}"
    for step, value in zip(outline.steps, drawn, strict=True):
        bar = "" if value is None else "#" * (1 + round(BAR * (value - low) / (high - low or 1)))
        yield f"{row(step.step, step.curriculum_stage, step.tokens, step.mean_signals)}  {bar}"
    yield row("run", "", outline.tokens, outline.run_means)
    yield row("corpus", "", outline.corpus["train"].tokens, outline.corpus_means)
