"""One build on disk, and one with its input, working state and output on a MinIO server that shares the cores.

python benchmarks/s3.py CORPUS_FOLDER WORK_FOLDER
"""

import argparse
import os
import re
import sys
import tempfile
import urllib.request
from collections import Counter
from pathlib import Path

from timing import CURRICULUM, run

from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.storage import place

sys.path.insert(0, str(Path(__file__).parents[1]))
from curriculum_pipeline_tests.services import Minio


def requests(minio: Minio) -> Counter[str]:
    """By the server's own count."""
    with urllib.request.urlopen(f"{minio.environment['AWS_ENDPOINT_URL']}/minio/metrics/v3/api/requests") as reply:
        found = re.findall(r'^minio_api_requests_total\{name="(\w+)".*\} (\S+)', reply.read().decode(), re.MULTILINE)
    return Counter({name: int(float(count)) for name, count in found})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    os.environ["MINIO_PROMETHEUS_AUTH_TYPE"] = "public"
    with tempfile.TemporaryDirectory(dir=options.work.resolve()) as folder, Minio(Path(folder, "minio")) as minio:
        work, corpus = Path(folder), options.corpus.resolve()
        os.environ |= minio.environment
        bucket = place(minio.new_bucket())
        for file in corpus.glob("*.parquet"):
            bucket.service.upload(file, bucket / "corpus" / file.name)
        run(work, CURRICULUM, "build", "sample:", "--out", "out")  # Compiles the kernels.
        disk = run(work, CURRICULUM, "build", corpus, "--out", "out", fresh=True)
        expected, before = Manifest.load(work / "out"), requests(minio)
        flags = ("--out", bucket / "out", "--store", bucket / "store")
        remote = run(work, CURRICULUM, "build", bucket / "corpus", *flags, fresh=True)
        sent = requests(minio) - before
        same = [shard.sha256 for shard in Manifest.load(bucket / "out").shards] == [s.sha256 for s in expected.shards]
    print(f"Disk {disk.seconds:.1f} s, S3 {remote.seconds:.1f} s: {disk.seconds / remote.seconds:.0%} of the speed.")
    print(f"{len(expected.scores)} parts, {len(expected.steps)} steps, the same shards: {same}.")
    print(f"{sent.total():,} requests: {dict(sent.most_common())}")


if __name__ == "__main__":
    main()
