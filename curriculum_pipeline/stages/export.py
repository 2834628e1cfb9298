"""`curriculum export-scores`: a build's tables of scores as one file."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from curriculum_pipeline.cells import FORMULA
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.shards.manifest import TABLE_METADATA, Manifest
from curriculum_pipeline.storage import Place, atomic


def export_scores(folder: Place, out: Path, overwrite: bool) -> int:
    manifest, kind = Manifest.load(folder), out.suffix.lower()
    if kind not in (".csv", ".parquet"):
        raise UserError(f"{out}: --out must end in .csv or .parquet.")
    kept = [*(folder / entry.file for entry in manifest.files), *(Path(item.path) for item in manifest.inputs)]
    if os.path.realpath(out) in (os.path.realpath(str(path)) for path in kept):
        raise UserError(f"{out}: is a file of the build or of its input. Choose another --out.")
    if out.exists() and not overwrite:
        raise UserError(f"{out}: exists. Replace it with --overwrite, or choose another --out.")
    with blame(folder, "cannot export its scores", OSError, pl.exceptions.PolarsError), atomic(out) as draft:
        paths = [folder / entry.file for entry in manifest.scores]
        files: list[Any] = [path if isinstance(path, Path) else path.read_bytes() for path in paths]
        table = pl.scan_parquet(files, glob=False).drop("bucket")
        if kind == ".csv":
            table.with_columns(pl.col(pl.String).str.replace_all(FORMULA, "$1'$2")).sink_csv(draft, include_bom=True)
        else:
            table.sink_parquet(draft, metadata=TABLE_METADATA)
    return sum(count.documents for count in manifest.corpus.values())
