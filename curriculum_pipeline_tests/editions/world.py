"""A crawl that grows, and what its editions hold."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import yaml

from curriculum_pipeline import next_edition
from curriculum_pipeline.editions.making import make_now
from curriculum_pipeline.editions.settings import WatchSettings
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.staging import without_dagster

FIRST, SECOND, THIRD = "CC-MAIN-2024-10", "CC-MAIN-2024-18", "CC-MAIN-2024-22"
SETTINGS = {"quiet_minutes": 0, "steps": 2, "holdout": 0.1, "workers": 1}


@dataclass
class World:
    root: Path
    out: Path
    home: Path

    def drop(self, dump, name, seed, count=60):
        documents = corpora.texts(count, seed)
        write = corpora.write_parquet if name.endswith(".parquet") else corpora.write_jsonl
        write(self.root / dump / name, documents)
        return documents

    def make(self, **settings):
        return next_edition(self.root, self.out, **SETTINGS | settings)

    def make_quickly(self, **settings):
        return make_now(self.watch(**settings), without_dagster)

    def watch(self, **settings):
        return WatchSettings(**{"inputs": self.root, "out": self.out} | SETTINGS | settings).anchored()

    def watch_file(self, **settings):
        path = self.root.with_name("watch.yaml")
        path.write_text(yaml.safe_dump({"inputs": [str(self.root)], "out": str(self.out)} | SETTINGS | settings))
        return path

    def edition(self, number):
        return self.out / "editions" / str(number)

    def latest(self):
        pointer = self.out / "editions" / "latest"
        return int(pointer.read_text()) if pointer.exists() else 0

    def inputs(self, number):
        manifest = json.loads((self.edition(number) / "manifest.json").read_text())
        return sorted(Path(item["path"]).name for item in manifest["inputs"] if item["role"] == "train")

    def instance(self):
        return dg.DagsterInstance.from_config(str(self.home / "dagster"))

    def parts_read(self):
        """The start of each key of `documents` that has been materialized, as often as it was."""
        with self.instance() as instance:
            records = instance.fetch_materializations(dg.AssetKey("documents"), 1000, ascending=True).records
        return [record.partition_key.partition("-")[0] for record in records]


def grow_old(folder, hours=48):
    for path in folder.rglob("*"):
        os.utime(path, (time.time() - 3600 * hours,) * 2)
