"""Taking a census: one pass over the parts.

Tokens by bucket and by part are counted exactly, from the narrow tables that the schedule left. All else comes from a
sample of bounded size, which is every training document of a small corpus. Long documents are likelier to be in it, so
that no single one can sway a share of the tokens.
"""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from curriculum_pipeline.corpus.holdout import Side
from curriculum_pipeline.draws import draw, fraction
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.buckets import BUCKETS
from curriculum_pipeline.schedule.strays import supply_of
from curriculum_pipeline.shards.manifest import Outline
from curriculum_pipeline.shards.tables import numbers, shown_signals, table_file
from curriculum_pipeline.signals import MEASURES
from curriculum_pipeline.stages.inventory import ScoredPart
from curriculum_pipeline.stages.ordering import rated_path
from curriculum_pipeline.stages.plan import Plan
from curriculum_pipeline.stages.tables import read_table
from curriculum_pipeline.storage import Place

if TYPE_CHECKING:
    from curriculum_pipeline.stages.build import Build

SAMPLE, SAMPLED_PARTS, QUOTED_PARTS, LEFT_OUT_EXAMPLES = 32_000, 64, 3, 3
SITE = r"^[a-z][a-z0-9+.-]*://(?:[^/?#]*@)?(?:www\.)?(?P<site>\[[^\]]*\]|[^/?#:]{1,100})"
SIGNAL = "signal "  # Before a signal's name, which may be any.


class Counts(BaseModel):
    supply: list[list[float]]
    part_tokens: list[int]  # Of training documents.
    sampled_parts: list[int]
    left_out: dict[str, list[int]]  # By side: a few documents' numbers, which are `part << 32 | index`.


def spread(count: int, most: int) -> list[int]:
    """Up to `most` numbers below `count`, evenly apart."""
    return sorted({(2 * at + 1) * count // (2 * most) for at in range(most)})


def read_columns(path: Place, names: list[str]) -> pa.Table:
    with pq.ParquetFile(table_file(path)) as file:
        return file.read(names, use_threads=False)


def take_census(build: "Build", plan: Plan) -> pa.Table:
    folder, outline, parts = build.staging, plan.outline, build.inventories.training.parts
    sampled, quoted = spread(len(parts), SAMPLED_PARTS), spread(len(parts), QUOTED_PARTS)
    supply, part_tokens, samples = np.zeros((2, BUCKETS)), [0] * len(parts), {}
    unseen = [side for side in Side if side not in (Side.train, Side.empty) and outline.corpus[side.name].documents]
    left_out: dict[str, list[int]] = {side.name: [] for side in unseen}
    for part in sorted(parts, key=lambda part: part.number not in quoted):
        rated = numbers(read_table(rated_path(folder, part)))
        for side in unseen:
            if not left_out[side.name] and len(rows := np.flatnonzero(rated["side"] == side.value)):
                left_out[side.name] = (part.number << 32 | rows[spread(len(rows), LEFT_OUT_EXAMPLES)]).tolist()
        lengths = (rated["tokens"] + 1.0) * (rated["side"] == Side.train.value)
        supply += supply_of(rated["bucket"], lengths)
        part_tokens[part.number] = int(lengths.sum())
        if part.number in sampled:
            chances = _chances(folder / plan.scores[part.number].file, outline, lengths, len(parts))
            rows = np.flatnonzero(fraction(draw(rated["identity"], outline.settings.seed, "census")) < chances)
            samples[part.number] = _describe(build, part, rows, {"length": lengths[rows], "weight": 1 / chances[rows]})
    sample = pa.concat_tables(samples[number] for number in sampled).combine_chunks()
    sites = pc.struct_field(pc.extract_regex(pc.ascii_lower(sample["url"]), SITE), 0)
    groups = {"site": sites.dictionary_encode(), "dump": sample["dump"].dictionary_encode()}
    counts = Counts(supply=supply.tolist(), part_tokens=part_tokens, sampled_parts=sampled, left_out=left_out)
    columns = {name: sample[name] for name in sample.column_names if name != "url"}
    return pa.table(columns | groups, metadata={"counts": counts.model_dump_json()})


def _chances(scores: Place, outline: Outline, lengths: Array, parts: int) -> Array:
    """That each document of a sampled part is in the sample."""
    training, size = outline.corpus["train"], SAMPLE * max(parts / SAMPLED_PARTS, 1)
    if training.documents <= size:
        return np.sign(lengths)
    shares = lengths / training.tokens
    if outline.misses.tokens > training.tokens / 2:  # Or the steps would have few of the sample's documents.
        shares = np.maximum(shares, lengths * read_columns(scores, ["copies"])[0].to_numpy() / outline.tokens)
    return np.minimum(size * shares, 1)


def _describe(build: "Build", part: ScoredPart, rows: Array, own: dict[str, Array]) -> pa.Table:
    """From the part's working tables, which are mapped: Parquet would have to decode every row's URL."""
    signals = shown_signals(build.model.rubric, build.tools.terms) | {name: name for name in (*MEASURES, "tokens")}
    table = part.table().select(["piece", "url", "dump", *set(signals.values())]).take(rows)
    columns = {SIGNAL + name: table[column] for name, column in signals.items()}
    return pa.table({"number": part.number << 32 | rows} | own | part.origins.on_the_web(table) | columns)
