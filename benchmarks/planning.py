"""Time the planning of made-up scored documents on one core, through the code that `curriculum plan` runs.

python benchmarks/planning.py [DOCUMENTS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus.holdout import Split
from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.stages.inventory import ScoredPart
from curriculum_pipeline.stages.leaks import Leaks
from curriculum_pipeline.stages.ordering import make_ordering
from curriculum_pipeline.stages.origins import Origins
from curriculum_pipeline.stages.plan import outline_of
from curriculum_pipeline.stages.tables import write_table
from curriculum_pipeline.stages.tools import Tools

PART_DOCUMENTS = 40_000
CASES = [{"schedule": name} for name in STRATEGIES] + [
    {"tokens": "2.5B"},
    {"signal": "learnability+mtld+compression_ratio"},
]


def made_up(folder: Path, number: int) -> ScoredPart:
    rng, path = np.random.default_rng(number), folder / f"{number}.arrow"
    tokens = rng.lognormal(6.1, 1, PART_DOCUMENTS).astype(np.int64) + 1
    means = {"score": 5, "junk": 0.1, "flesch_reading_ease": 50, "mtld": 80, "compression_ratio": 2}
    columns = {name: rng.normal(mean, mean / 4, PART_DOCUMENTS).astype(np.float32) for name, mean in means.items()}
    columns |= {"tokens": tokens, "bytes": 4 * tokens, "byte_offset": tokens.cumsum(), "piece": tokens * 0}
    write_table(path, pa.table(columns | {"text_hash": rng.integers(0, 2**64, PART_DOCUMENTS, np.uint64)}))
    return ScoredPart(number, 0, path, [], Origins([""], [""], np.zeros(1, np.int64)), np.zeros(1, np.uint64))


def plan(parts: list[ScoredPart], folder: Path, **case: object) -> float:
    started, settings = time.perf_counter(), BuildSettings(inputs=".", out=".", **case)
    split = Split.holding_out(None, settings.seed, lambda: (part.columns() for part in parts))
    ordering = make_ordering(Tools(settings), parts, split, Leaks.joined([]), settings.order, folder)
    outline_of(ordering.schedule, "", 1, [(placed.delivery, placed.sides) for placed in map(ordering.place, parts)])
    return time.perf_counter() - started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        count = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
        every = [made_up(Path(name), number) for number in range(count // PART_DOCUMENTS)]
        plan(every[:1], Path(name), schedule="resample")  # Loads the kernels.
        for each in CASES:
            print(f"{plan(every, Path(name), **each):5.1f} s  {each}", flush=True)
