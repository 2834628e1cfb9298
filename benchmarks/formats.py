"""Each format's speed against the default's, in CPU seconds on one core, and how much of it is the compressor's.

    python benchmarks/formats.py FILE WORK_FOLDER

FILE is a corpus of about 200 MB of text. A whole build is the reading and scoring, which all formats share and which
is timed once, and then the format's own ordering and writing. Process start and Dagster's runs are left out.
"""

import os
import shutil
import sys
import time
from pathlib import Path

import zstandard

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.shards import reading
from curriculum_pipeline.shards.formats import FORMATS
from curriculum_pipeline.stages import scores
from curriculum_pipeline.stages.build import Build

STEPS = 4


def timed(corpus: str, out: Path, name: str) -> tuple[float, float, float, float]:
    """The seconds of reading, ordering, writing, and compressing the same text alone."""
    shutil.rmtree(out, ignore_errors=True)
    with Build.open(BuildSettings(inputs=corpus, out=out, format=name, steps=STEPS, workers=1)) as build:
        build.prepare()
        marks = [time.process_time()]
        build.each_part(scores.make, scores.stored, build.corpus.select().parts, "reading")
        marks.append(time.process_time())
        steps = build.schedule().layout.steps
        marks.append(time.process_time())
        list(build.write_shards(range(steps)))
        marks.append(time.process_time())
        compressing = 0.0
        if build.kind.holds_text:
            manifest, compressor = build.manifest(), zstandard.ZstdCompressor(1)
            for shard in manifest.every_shard:
                text = "".join(reading.texts(build.staging, manifest, shard)).encode()
                started = time.process_time()
                compressor.compress(text)
                compressing += time.process_time() - started
    shutil.rmtree(out)
    return marks[1] - marks[0], marks[2] - marks[1], marks[3] - marks[2], compressing


def main() -> None:
    corpus, work = sys.argv[1], Path(sys.argv[2])
    shutil.rmtree(work / "home", ignore_errors=True)
    os.environ["CURRICULUM_HOME"] = str(work / "home")
    timed("sample:", work / "out", "jsonl")  # Loads the kernels.
    shared = timed(corpus, work / "out", "llmc")[0]
    print(
        f"Reading and scoring: {shared:.2f} s\nformat     ordering  writing  zstd alone  writer's speed  build's speed"
    )
    times = {name: timed(corpus, work / "out", name)[1:] for name in FORMATS}
    for name, (ordering, writing, compressing) in times.items():
        writer, whole = times["llmc"][1] / writing, (shared + sum(times["llmc"])) / (shared + ordering + writing)
        print(f"{name:<9}{ordering:10.2f}{writing:9.2f}{compressing:12.2f}{writer:16.0%}{whole:15.0%}")


if __name__ == "__main__":
    main()
