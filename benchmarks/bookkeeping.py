"""What Dagster adds to a build of 64 parts and 50 steps. The parts are tiny, so little else takes time.

python benchmarks/bookkeeping.py
"""

import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from curriculum_pipeline import build
from curriculum_pipeline.corpus.files import SAMPLE_FILE

PARTS, STEPS, DOCUMENTS = 64, 50, 12


def main() -> None:
    texts = [json.loads(line)["text"] for line in SAMPLE_FILE.read_text(encoding="utf-8").split("\n") if line]
    with TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["CURRICULUM_HOME"] = str(folder / "home")
        for part in range(PARTS):
            (dump := folder / "in" / str(part)).mkdir(parents=True)
            rows = ({"text": f"{texts[(part * DOCUMENTS + row) % len(texts)]} {part}"} for row in range(DOCUMENTS))
            (dump / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        build("sample:", folder / "warm", workers=1, steps=2)
        for case, out in {"first build": "a", "unchanged": "a", "second output": "b"}.items():
            cpu, wall = time.process_time(), time.perf_counter()
            build(folder / "in", folder / out, workers=1, steps=STEPS, batch_tokens=256)
            print(f"{case:<14} {time.process_time() - cpu:5.2f} s of CPU, {time.perf_counter() - wall:5.2f} s in all")


if __name__ == "__main__":
    main()
