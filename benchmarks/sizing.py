"""Plan a very large run from simulated histograms, check the plan, and size the run from measured rates.

python benchmarks/sizing.py [--write]
"""

import argparse
import itertools
import math
import os
import re
import resource
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.holdout import Side
from curriculum_pipeline.corpus.parts import pack
from curriculum_pipeline.corpus.pieces import Piece
from curriculum_pipeline.ragged import Array, Ragged, offsets_of
from curriculum_pipeline.schedule.buckets import BUCKETS, EASE, JUNK, histogram, weighed_bucket
from curriculum_pipeline.schedule.delivery import Delivery
from curriculum_pipeline.schedule.placement import Documents, Schedule
from curriculum_pipeline.shards.grouped import ENTRY, RECORD, Grouped, grouped_path, write_grouped
from curriculum_pipeline.shards.writer import Cut
from curriculum_pipeline.stages.plan import Plan, outline_of
from curriculum_pipeline.storage import place
from curriculum_pipeline.storage.places import Status

PAGE = Path(__file__).parents[1] / "docs" / "sizing.md"
FLAGS = {
    "tokens": (15e12, "in the corpus, all of which are trained on"),
    "documents": (21e9, "in the corpus"),
    "dumps": (96, "folders of equal size"),
    "cores": (1000, "of the cluster"),
    "megabytes": (4015.0, "of text in the corpus of benchmarks/build.py"),
    "megatokens": (883.0, "in that corpus"),
    "score-seconds": (30.7, "its row `score`, on two cores"),
    "reorder-seconds": (8.9, "its row `a new --alpha`, on two cores"),
    "plan-seconds": (2.9, "`anneal` in benchmarks/planning.py"),
    "s3-speed": (0.62, "a build's speed on S3 over that on a disk, as benchmarks/s3.py prints it"),
    "download-megabytes": (100.0, "that one process gets from S3 in a second, which is assumed"),
}
STEPS = (50, 1000)
FILE_BYTES, GROUP_DOCUMENTS, TOKEN_BYTES = 3.3e9, 1000, 2  # A file's text, and a row group's rows, as in FineWeb.
# Bytes for each FineWeb document: in the store's tables, in `rated/`, and in the output's `scores/` and `order/`.
STORED, RATED, SCORES, ORDER = 300, 27, 130, 30
# How often the parent reads each of these, and the requests beside the writers' ranged reads.
STORED_PASSES, RATED_PASSES, SCORES_PASSES, ORDER_PASSES = 10, 2, 2, 2
PART_REQUESTS, SHARD_REQUESTS = 60, 10
MANIFEST_SHARD, MANIFEST_PART = 650, 270  # Bytes. An input file takes about as many as a part.


class Planned(NamedTuple):
    schedule: Schedule
    supply: Array  # The corpus's tokens, by bucket.
    plan: Plan
    cuts: list[Cut]


class Listed(NamedTuple):
    parts: int
    files: int
    seconds: float
    memory: float


def simulated_supply(tokens: int, dumps: int) -> Array:
    """Like the web: most text is middling, junk is hard, and each dump has a mix of its own."""
    rng, shares, count = np.random.default_rng(0), np.zeros(BUCKETS), 20_000
    for _ in range(dumps):
        junk = rng.beta(0.3, rng.uniform(2, 4), count)
        ease = rng.normal(rng.uniform(0.53, 0.6) - 0.3 * junk, 0.13)
        shares += histogram(weighed_bucket(ease, junk), rng.lognormal(6.1, 1, count))
    return rng.multinomial(tokens, shares / shares.sum())


def plan_run(supply: Array, documents: float, settings: OrderSettings) -> Planned:
    """A schedule knows documents only by their histogram, so each bucket is given as one document."""
    schedule = Schedule.make(lambda: [Documents(np.arange(BUCKETS), np.arange(BUCKETS), supply)], settings)
    layout, total = schedule.layout, int(supply.sum())
    chances = np.repeat(np.diff(supply @ schedule.cumulative, prepend=0), layout.shards_per_step)
    # With log-normal lengths, a slot's tokens vary as if they were drawn in lumps of e mean documents.
    lumps = np.random.default_rng(1).multinomial(int(documents / math.e), chances / chances.sum())
    slots = np.diff(np.rint(offsets_of(lumps) / lumps.sum() * total).astype(np.int64))
    by_step, none = slots.reshape(layout.steps, -1).sum(axis=1), np.zeros(2, np.int64)
    delivery = Delivery((by_step * (documents / total)).astype(np.int64), by_step, none, none, {})
    sides = np.zeros((2, len(Side)), np.int64)
    sides[:, Side.train] = delivery.documents.sum(), total
    plan = Plan(outline=outline_of(schedule, "", 1, [(delivery, sides)]), parts=0, tokens=[*slots, 0], scores=[])
    return Planned(schedule, supply, plan, plan.cuts())


def broken_promises(planned: Planned) -> list[str]:
    """Those of the default schedule that a table can keep, and those of the shards. Shuffling needs documents."""
    schedule, supply, plan, cuts = planned
    layout, settings, shares = schedule.layout, schedule.settings, supply / supply.sum()
    mixes = (shares * schedule.copies)[:, None] * np.diff(schedule.cumulative, prepend=0) * layout.steps
    opening, ending = math.ceil(settings.fade * (layout.steps - 1)), layout.steps - math.ceil(layout.steps / 10)
    base = (EASE + 0.5) / 10.5 * (1 - (1 - settings.junk_factor) * JUNK)
    powers = settings.alpha * (1 - np.arange(opening) / (settings.fade * (layout.steps - 1)))
    formula = shares[:, None] * base[:, None] ** powers
    eases, wanted = EASE @ mixes[:, :opening], EASE @ formula / formula.sum(axis=0)
    bounds, sizes = offsets_of(plan.tokens[:-1]), np.array([cut.stop - cut.start for cut in cuts])
    kept = {
        "each document appears once": (schedule.copies == 1).all() and np.allclose(mixes.sum(axis=0), 1),
        # Later in the opening, the easiest buckets may run out.
        "the opening has the formula's mix": np.isclose(eases[0], wanted[0]) and np.abs(eases - wanted).max() < 0.05,
        "the middle repays evenly": np.allclose(mixes[:, opening:ending], mixes[:, [opening]], atol=1e-12),
        "the last tenth has the corpus's mix": np.allclose(mixes[:, ending:], shares[:, None], atol=1e-12),
        "shards hold every token": [0, *(cut.stop for cut in cuts)] == [*(cut.start for cut in cuts), supply.sum()],
        "shards are whole batches and a token": (sizes[:-1] % layout.batch_tokens == 1).all(),
        "shards fit their header": layout.batch_tokens < sizes.min() and sizes.max() <= llmc.MOST_TOKENS,
        "shards keep to their steps": max(abs(bounds[1:] - sizes.cumsum())) <= layout.batch_tokens,
        "shards read the slots that they need": all(
            bounds[cut.slots.start] <= cut.start and cut.stop <= bounds[cut.slots.stop] for cut in cuts
        ),
    }
    return [promise for promise, is_kept in kept.items() if not is_kept]


def list_corpus(text: float, documents: float, dumps: int) -> Listed:
    """Each folder is cut by itself, so this cuts one dump and multiplies."""
    files, size = math.ceil(text / dumps / FILE_BYTES), int(GROUP_DOCUMENTS * text / documents)

    def pieces() -> list[Piece]:
        sources = (Source(place(f"s3://crawl/dump/{at}.parquet"), "parquet", Status(0, "", 0)) for at in range(files))
        return [
            Piece(source, at, at + 1, size + at % 2, at * GROUP_DOCUMENTS, (at * size, (at + 1) * size))
            for source, at in itertools.product(sources, range(round(text / dumps / files / size)))
        ]

    started = time.process_time()
    names = {(part.name, part.stamp) for part in pack(pieces())}
    seconds = time.process_time() - started
    tracemalloc.start()
    pieces()
    _, memory = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return Listed(len(names) * dumps, files * dumps, seconds * dumps, memory * dumps)


def seconds_per_pair(shards: int, documents: int) -> float:
    """Grouping and writing each visit every pair of a part and a shard. Documents of one token leave only that cost."""
    tokens = Ragged(np.zeros(documents, np.uint16), np.arange(documents + 1))
    records, parts = np.zeros(documents, RECORD), 2000
    records["index"], records["slot"] = np.arange(documents), np.arange(documents) * shards // documents
    records["size"], records["checksum"] = 1, tokens.hashes()
    with tempfile.TemporaryDirectory() as name:
        write_grouped(first := grouped_path(folder := Path(name), 0), records[:1], tokens, 1)  # Loads the kernel.
        started = time.process_time()
        write_grouped(first, records, tokens, shards)
        grouping = (time.process_time() - started) / shards
        for part in range(1, parts):
            os.link(first, grouped_path(folder, part))
        started = time.process_time()
        grouped = Grouped(folder, parts, range(2), tokens.values.dtype)  # A shard touches two slots on average.
        found = grouped.records(range(2))
        list(grouped.documents(found[found["slot"] == 0]))
        return grouping + (time.process_time() - started) / parts


def shown(value: float, unit: str = "") -> str:
    """To two digits, which is as far as the rates hold."""
    prefixes = {"B": ["", "k", "M", "G", "T", "P"], "requests": ["", "thousand ", "million ", "billion "]}.get(
        unit, [""]
    )
    power = min(max(int(math.log10(value) // 3), 0), len(prefixes) - 1)
    return f"{float(f'{value / 1000**power:.2g}'):,g} {prefixes[power]}{unit.replace('requests', '')}".strip()


def size_up(given: argparse.Namespace, planned: Planned, listed: Listed, pair: float) -> dict[str, tuple[str, str]]:
    """Each row's value and formula."""
    layout, parts, documents = planned.schedule.layout, listed.parts, given.documents
    shards, steps, tokens = layout.shards, layout.steps, given.tokens * TOKEN_BYTES
    hours = given.tokens / (given.megatokens * 1e6) * 2 / 3600 / given.s3_speed
    reading, copying, pairs = hours * given.score_seconds, hours * given.reorder_seconds, pair * parts * shards / 3600
    spread = reading / given.cores + (copying + pairs) / min(given.cores, steps)
    planning = given.plan_seconds * documents / 10e6 / 3600
    passes = STORED_PASSES * STORED + RATED_PASSES * RATED + SCORES_PASSES * SCORES + ORDER_PASSES * ORDER
    tables, search = (size / given.download_megabytes / 1e6 / 3600 for size in (passes * documents, tokens))
    store, output = tokens + STORED * documents, tokens + (SCORES + ORDER) * documents
    grouped = tokens + RECORD.itemsize * documents + ENTRY.itemsize * parts * shards
    requests = 2 * parts * steps + PART_REQUESTS * parts + SHARD_REQUESTS * shards
    return {
        "files": (f"{listed.files:,}", "text / 3.3 GB"),
        "parts, `P`": (f"{parts:,}", "`pack`: up to 1 GB of text each"),
        "shards, `N`": (f"{shards:,}", "`Layout`: about 200M tokens each"),
        "Dagster's partitions": (f"{parts + steps:,}", "`P + S`"),
        "**core-hours**": (shown(reading + copying + pairs), "the next three"),
        "reading and scoring": (shown(reading), "the cost of `score` / the speed on S3"),
        "ordering and writing": (shown(copying), "the cost of a new `--alpha` / the speed on S3"),
        "visiting parts for shards": (shown(pairs), f"`P × N` × {shown(pair * 1e6)} µs"),
        "**hours**": (shown(spread + planning + tables + search), "the next four"),
        "the workers": (shown(spread), "reading / `C` + the rest / min(`C`, `S`)"),
        "the parent plans": (shown(planning), "`D` × the cost of planning"),
        "the parent downloads tables": (shown(tables), f"`D` × {passes:,} B / the download rate"),
        "the parent searches for near copies": (shown(search), "`2T` B / the download rate"),
        "**storage**, at its peak": (
            shown(store + grouped + RATED * documents + 2 * output, "B"),
            "the store + staging + the output",
        ),
        "the store": (shown(store, "B"), f"`2T + {STORED}D`"),
        "staging, until published": (
            shown(grouped + RATED * documents + output, "B"),
            f"`2T + {RECORD.itemsize + RATED}D + {ENTRY.itemsize}PN` + the output",
        ),
        "the output": (shown(output, "B"), f"`2T + {SCORES + ORDER}D`"),
        "each writer's local disk": (
            shown(grouped / steps, "B"),
            f"`(2T + {RECORD.itemsize}D + {ENTRY.itemsize}PN) / S`",
        ),
        "`manifest.json`": (
            shown(MANIFEST_SHARD * shards + MANIFEST_PART * (parts + listed.files), "B"),
            f"`{MANIFEST_SHARD}N + {MANIFEST_PART}(P + files)`",
        ),
        "**requests**": (shown(requests, "requests"), f"`2PS + {PART_REQUESTS}P + {SHARD_REQUESTS}N`"),
        "listing row groups, in each run": (
            f"{shown(listed.memory, 'B')}, {shown(listed.seconds / 60)} min",
            "one dump's × the dumps, without reading the files' footers",
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, (default, meaning) in FLAGS.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"{meaning} (default: {default:g})")
    parser.add_argument("--write", action="store_true", help=f"put the result in docs/{PAGE.name}")
    given = parser.parse_args()
    supply, plans, times = simulated_supply(int(given.tokens), given.dumps), [], []
    for steps in STEPS:
        started = time.process_time()
        plans.append(plan_run(supply, given.documents, OrderSettings(steps=steps)))
        times.append(shown(time.process_time() - started, "s"))
        if broken := broken_promises(plans[-1]):
            raise SystemExit(f"With {steps:,} steps, it is not so that {', nor that '.join(broken)}.")
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    text = given.tokens * given.megabytes / given.megatokens
    listed = list_corpus(text, given.documents, given.dumps)
    pair = seconds_per_pair(plans[0].schedule.layout.shards, int(given.documents / listed.parts))
    columns = [size_up(given, planned, listed, pair) for planned in plans]
    lines = [
        f"`T` = {given.tokens / 1e12:g}T tokens in `D` = {given.documents / 1e9:g} billion documents, "
        f"{shown(text, 'B')} of text in {given.dumps} dumps, on `C` = {given.cores:,} cores.",
        "",
        f"| | {' | '.join(f'`S` = {steps:,} steps' for steps in STEPS)} | from |",
        "|---" * (len(STEPS) + 2) + "|",
        *(
            f"| {row} | {' | '.join(each[row][0] for each in columns)} | {how} |"
            for row, (_, how) in columns[0].items()
        ),
        "",
        f"Planning from the histograms took {' and '.join(times)}, in a process of {shown(memory, 'B')}, "
        "and both plans passed every check. The rates were:",
        "",
        "    " + " ".join(f"--{name} {getattr(given, name.replace('-', '_')):g}" for name in list(FLAGS)[4:]),
    ]
    print(result := "\n".join(lines))
    if given.write:
        between = re.compile(r"(?<=<!-- sizing -->\n).*(?=\n<!-- /sizing -->)", re.DOTALL)
        PAGE.write_text(between.sub(lambda _: result, PAGE.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
