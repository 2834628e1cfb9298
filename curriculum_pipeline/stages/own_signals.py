"""Signals that the user supplies: a column of the input, or a function of the text."""

import importlib
import inspect
import math
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa

from curriculum_pipeline.corpus import formats
from curriculum_pipeline.corpus.files import WITH_COLUMNS
from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.signals.choice import Term
from curriculum_pipeline.stages import documents
from curriculum_pipeline.stages.tables import write_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place, digest_of, key_of

VERSION = 1


def paths(tools: Tools, part: Part, table: Place) -> list[Place]:
    """Where the part's values of each are kept. A function's are remade when its file changes."""

    def cause(term: Term) -> str:
        return part.stamp if term.kind == "column" else _function(term.name, tools)[1]

    keys = [key_of(VERSION, table.stem, term.name, cause(term)) for term in tools.own_terms]
    return [tools.store.path("signals", f"{key}.arrow") for key in keys]


def make(tools: Tools, part: Part, table: Place) -> None:
    for term, path in zip(tools.own_terms, paths(tools, part, table), strict=True):
        if tools.store.has(path):
            continue
        if term.kind == "column":
            if bare := [piece.source for piece in part.pieces if piece.source.format not in WITH_COLUMNS]:
                raise UserError(f"{bare[0].path}: this format has no columns, and --signal names `{term.name}`.")
            with formats.fetching(part.pieces):
                batches = (batch for piece in part.pieces for batch in formats.read(piece, tools.reading))
                values = np.concatenate([[], *(batch.numbers[term.name] for batch in batches)])
        else:
            values = np.fromiter(_apply(tools, term.name, part, table), np.float64)
        write_table(path, pa.table({term.column: np.where(np.isfinite(values), values, np.nan)}))


def _apply(tools: Tools, name: str, part: Part, table: Place) -> Iterator[float]:
    function, _ = _function(name, tools)
    for _, texts in documents.stored_texts(tools, table):
        for text in texts.texts():
            try:
                value = function(text) if text else None
                yield math.nan if value is None else float(value)
            except Exception as error:
                raise UserError(
                    f"{part.pieces[0].source.path}: the signal {name} failed on the text that starts {text[:60]!r} "
                    f"({type(error).__name__}: {error}). It must return a number or None."
                ) from error


@lru_cache(maxsize=16)
def _function(name: str, tools: Tools) -> tuple[Callable[[str], Any], str]:
    """The function and a digest of its file, loaded once for each command."""
    place, _, attribute = name.rpartition(":")
    with blame(f"--signal {name}", "cannot load the function", Exception):
        if place.endswith(".py"):
            module = ModuleType(f"curriculum_signal_{key_of(place)}")
            sys.modules[module.__name__] = module
            module.__file__ = place = str(tools.carried(place) or Path(place).absolute())
            # Not through the loader, whose cached bytecode can miss an edit that the digest sees.
            exec(compile(Path(place).read_bytes(), place, "exec"), vars(module))
        else:
            module = importlib.import_module(place)
        return getattr(module, attribute), digest_of(Path(inspect.getfile(module)))
