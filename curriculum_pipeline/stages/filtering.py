"""`curriculum filter`: the documents that a sidecar's scores choose, with no re-scoring."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from curriculum_pipeline.config import ScoreSettings
from curriculum_pipeline.corpus import formats, json_array, llmc, streams
from curriculum_pipeline.corpus.files import Source, discover, format_of, is_json
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.filtering.copies import (
    copy_array,
    copy_arrow,
    copy_lines,
    copy_parquet,
    copy_table,
    copy_tokens,
)
from curriculum_pipeline.filtering.scores import AGAIN, read_scores
from curriculum_pipeline.filtering.selection import top_share
from curriculum_pipeline.filtering.settings import FilterSettings
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.storage import atomic
from curriculum_pipeline.storage.store import Store
from curriculum_pipeline.tokenizer import Tokenizer

EXTENSIONS = {
    "parquet": ".parquet",
    "jsonl": ".jsonl",
    "text": ".txt",
    "llmc": ".bin",
    "arrow": ".arrow",
    "csv": ".csv or .tsv",
    "json": ".json",
}


class Filtered(NamedTuple):
    documents: int
    tokens: int
    kept_documents: int
    kept_tokens: int
    lowest_kept: float | None  # Scores.
    highest: float | None


def write_filtered(settings: FilterSettings) -> Filtered:
    sidecar, out = settings.scores, settings.out
    if sidecar is None:
        raise UserError("Give --scores, the file that `curriculum score` wrote for this input.")
    store = Store()
    sources, _ = discover(settings.inputs, lambda path: path == sidecar.resolve() or store.is_working_state(path))
    _check_paths(sources, sidecar, out)
    format = _format(sources[0])
    if format == "llmc":
        tokenizer = _input_tokenizer(settings)
        sources, _ = llmc.join(sources, tokenizer)
    scored = read_scores(sidecar, sources)
    scores, tokens = map(np.concatenate, zip(*scored, strict=True))
    kept = scores >= settings.threshold if settings.top is None else top_share(scores, tokens, settings.top)
    left = dict(zip(sources, np.split(kept, np.cumsum([len(each.scores) for each in scored])[:-1]), strict=True))

    def miscounted(source: Source) -> UserError:
        way_out = f"{AGAIN}{', or check --input-tokenizer' * (format == 'llmc')}"
        return UserError(f"{sidecar}: does not have one line for each document of {source.path}. {way_out}.")

    def take(source: Source, count: int) -> Array:
        taken, left[source] = left[source][:count], left[source][count:]
        if len(taken) < count:
            raise miscounted(source)
        return taken

    with blame(out, "cannot write it", OSError), atomic(out) as draft:
        if format == "parquet":
            copy_parquet(sources, take, draft)
        elif format == "llmc":
            copy_tokens(sources, take, draft, tokenizer)
        elif format == "arrow":
            copy_arrow(sources, take, draft)
        elif format == "csv":
            copy_table(sources, take, draft, streams.compression(out), settings.text_field)
        elif format == "json":
            copy_array(sources, take, draft, streams.compression(out))
        else:
            copy_lines(sources, take, draft, streams.compression(out))
        for source in sources:
            source.require_unchanged()
            if len(left[source]):
                raise miscounted(source)
    known = scores[~np.isnan(scores)]
    lowest, highest = float(scores[kept].min()) if kept.any() else None, float(known.max()) if len(known) else None
    return Filtered(len(kept), int(tokens.sum()), int(kept.sum()), int(tokens[kept].sum()), lowest, highest)


def _check_paths(sources: list[Source], sidecar: Path, out: Path) -> None:
    for path in [sidecar, *(source.path for source in sources)]:
        if isinstance(path, Path) and out.exists() and path.exists() and out.samefile(path):
            raise UserError(f"{out}: is one of the inputs, and would be lost. Choose another --out.")
    if out.exists() and not out.is_file():
        raise UserError(f"{out}: is not a file. Give --out a file's name.")
    format = _format(sources[0])
    for source in sources:
        if _format(source) != format:
            raise UserError(f"{source.path}: is not in the format of {sources[0].path}. Filter one format at a time.")
    if format not in EXTENSIONS:
        raise UserError(
            f"{sources[0].path}: `filter` cannot write {'WET' if format == 'wet' else 'a file for each document'}. "
            "Use `curriculum build --min-score` or `--top`, or pick documents by the `doc_id` of their scores."
        )
    misleading = format in ("parquet", "llmc", "arrow") and streams.compression(out)
    named = "json" if format == "json" and is_json(out) else format_of(out)
    if misleading or named not in (format, None):
        raise UserError(f"{out}: the output has the input's format, so end its name in {EXTENSIONS[format]}.")


def _format(source: Source) -> str:
    return "json" if formats.reader(source) is json_array else source.format


def _input_tokenizer(settings: FilterSettings) -> Tokenizer:
    from curriculum_pipeline.stages.tools import Tools

    shared = settings.model_dump(include={"inputs", "out", "input_tokenizer", "end_of_text"})
    return Tools(ScoreSettings(**shared, model=Path("bundled"))).reading.tokenizer
