"""`curriculum distill` and `curriculum labels`."""

import argparse

from curriculum_pipeline import api
from curriculum_pipeline.cli.flags import settings_of
from curriculum_pipeline.distillation.settings import OPTIONS, DistillSettings
from curriculum_pipeline.errors import UserError


def distill(arguments: argparse.Namespace) -> None:
    """Have language models label a sample, and train the classifier that builds then use."""
    settings = settings_of(arguments, DistillSettings)
    try:
        distilled = api.distill(**settings)
    except UserError as error:
        if named := [name for name in OPTIONS if f"`{name}`" in str(error)]:
            raise UserError(f"{error} Set it as --teacher-option {named[0]}=VALUE, or --labeler-option.") from error
        raise
    if distilled.verdict:
        print(distilled.verdict.detail)
        print(f"Wrote {settings['out']}. `build` and `score` now use it here, unless --model names another.")
    else:
        print(f"Stopped after {settings['until']}. Leave --until out to go on.")
    print(f"Spent on this sample so far: ${distilled.spent:,.2f}. Each hop's result is in {distilled.folder}.")


def labels(arguments: argparse.Namespace) -> None:
    """Export the teacher's labels to CSV, or import your corrections to them."""
    model, sheet = arguments.model, arguments.sheet
    if arguments.action == "export":
        print(f"Wrote {api.export_labels(model, sheet):,} documents to {sheet}.")
        print(f"Change any score or junk cell, then: curriculum labels import {model} {sheet}")
    else:
        print(f"Corrections imported: {api.import_labels(model, sheet):,}. Distil again to train on them.")


def add_labels_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("export", "import"))
    parser.add_argument("model", metavar="MODEL", help="The --out of a distillation that has the teacher's labels.")
    parser.add_argument("sheet", metavar="SHEET", help="The CSV file.")
