"""Flags, from the settings' declarations."""

import argparse
import inspect
from pathlib import Path
from typing import Any

from curriculum_pipeline.config import Options, read_settings, validated
from curriculum_pipeline.errors import UserError

FIRST = ("inputs", "out")


def add_flags(parser: argparse.ArgumentParser, model: type[Options]) -> None:
    own_first = [name for kind in model.__mro__ for name in inspect.get_annotations(kind) if name in model.model_fields]
    for name in dict.fromkeys([*FIRST, *own_first]):
        field = model.model_fields[name]
        shown = field.default not in (None, (), False) and not field.is_required()
        text = f"{field.description}{f' Default: {field.default}.' * shown}".replace("%", "%%")
        if name == "inputs":
            parser.add_argument(name, nargs="*", metavar="INPUT", help=text, default=argparse.SUPPRESS)
        else:
            action = "store_true" if field.default is False else "append" if field.default == () else "store"
            parser.add_argument(f"--{name.replace('_', '-')}", action=action, help=text, default=argparse.SUPPRESS)
    parser.add_argument("--config", type=Path, metavar="FILE", help="A YAML file of these settings. Flags win over it.")


def settings_of(arguments: argparse.Namespace, model: type[Options]) -> dict[str, Any]:
    values = {name: value for name, value in vars(arguments).items() if name in model.model_fields}
    if arguments.config:
        saved = read_settings(arguments.config)
        validated(model, dict.fromkeys(FIRST, ".") | saved | values, arguments.config)
        values = saved | values
    lacking = [name for name in FIRST if model.model_fields[name].is_required() and not values.get(name)]
    if missing := ["an INPUT" if name == "inputs" else f"--{name}" for name in lacking]:
        raise UserError(f"Give {' and '.join(missing)}. See --help.")
    return values
