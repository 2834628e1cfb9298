"""The CPU seconds that the steps' profiles and the report add to a build.

    python benchmarks/report.py [CORPUS]

Their cost goes by documents, parts and steps, not by bytes. So without a corpus this makes one of 1.3M very short
documents in 64 parts, as many as 4 GB of FineWeb has. A second build from the same store pays more, because
only the first has loaded numba and the vocabulary by then, to search for leaks.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus.files import SAMPLE_FILE, discover
from curriculum_pipeline.shards.verify import check_promises
from curriculum_pipeline.stages import scores
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.stages.profiles import step_profiles
from curriculum_pipeline.stages.report import write_report

PARTS, DOCUMENTS = 64, 20_500


def write_corpus(folder: Path) -> None:
    rng, words = np.random.default_rng(0), SAMPLE_FILE.read_text(encoding="utf-8").split()
    folder.mkdir()
    for part in range(PARTS):
        starts, sites = rng.integers(len(words) - 30, size=DOCUMENTS).tolist(), rng.zipf(1.1, DOCUMENTS).tolist()
        columns = {
            "id": [f"<urn:uuid:{rng.bytes(18).hex()}>" for _ in starts],
            "text": [" ".join([*words[at : at + 5 + row % 7], f"{part}.{row}"]) for row, at in enumerate(starts)],
            "url": [
                f"https://www.s{site}.example/{'-'.join(words[at : at + 9])}"
                for site, at in zip(sites, starts, strict=True)
            ],
            "dump": [f"CC-MAIN-2024-{part % 20 + 10}"] * DOCUMENTS,
        }
        pq.write_table(pa.table(columns), folder / f"{part}.parquet")


def staged(settings: BuildSettings, a_part_each: bool) -> None:
    arrivals = [[source] for source in discover(settings.inputs, lambda _: False)[0]] * a_part_each
    with Build.open(settings, arrivals=arrivals) as build:
        build.each_part(scores.make, scores.stored, build.corpus.select().parts, "scoring")
        shards = list(build.write_shards(range(build.schedule().layout.steps)))
        manifest = build.manifest()
        print(f"{manifest.corpus['train'].documents:,} documents, {len(manifest.scores)} parts, {len(shards)} files")
        works = {
            "the promises, for scale": lambda: check_promises(build.staging, manifest, build.workers),
            "profiles": lambda: step_profiles(build, shards),
            "report": lambda: write_report(build, manifest),
        }
        for name, work in works.items():
            start, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            work()
            grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak) / 1024
            print(f"{name:<24} {time.process_time() - start:.2f} CPU s, peak memory up {grown:.0f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        folder, given = Path(name), sys.argv[1:]
        if not given:
            write_corpus(folder / "corpus")
        for out in ("first", "second"):
            print(f"The {out} build, in a process of its own:", flush=True)
            chosen = BuildSettings(inputs=given or folder / "corpus", out=folder / out, store=folder / "store")
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                process.submit(staged, chosen, not given).result()
