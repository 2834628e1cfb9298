"""Draw docs/schedules.png: where each schedule puts a corpus's documents.

python scripts/plot_schedules.py CORPUS
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import curriculum_pipeline as curriculum

PANELS = [
    {"schedule": "anneal"},
    {"schedule": "resample"},
    {"schedule": "resample", "no_repeats": True, "tokens": "9M"},
    {"schedule": "random"},
    {"schedule": "sorted"},
    {"schedule": "pacing", "pacing": "linear", "tokens": "5M"},
    {"schedule": "pacing", "pacing": "sqrt", "tokens": "5M"},
    {"schedule": "pacing", "pacing": "quadratic", "tokens": "5M"},
    {"schedule": "interleaved"},
    {"schedule": "stages"},
    {"schedule": "hybrid"},
    {"schedule": "warmup"},
]


def main(corpus: str) -> None:
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    for axes, settings in zip(figure.subplots(3, 4, sharex=True, sharey=True).flat, PANELS, strict=True):
        with tempfile.TemporaryDirectory() as out:
            curriculum.build(corpus, out, **settings)
            known = pl.read_parquet(f"{out}/scores").filter(split="train").drop_nulls("difficulty").sort("difficulty")
            run = pl.read_parquet(f"{out}/order/train-*")
        shares = (known["tokens"].cum_sum() / known["tokens"].sum()).to_numpy()
        quantiles, tokens = np.interp(run["difficulty"], known["difficulty"], shares), run["tokens"].to_numpy()
        progress = tokens.cumsum() / tokens.sum()
        axes.scatter(progress, quantiles, s=2, alpha=min(1, 2500 / len(run)), linewidths=0, color="#2b6cb0")
        bins = np.minimum(progress * 50, 49).astype(int)
        means = np.bincount(bins, quantiles * tokens) / np.bincount(bins, tokens)
        axes.plot((np.arange(50) + 0.5) / 50, means, color="#c53030")
        flags = (f"--{name.replace('_', '-')} {value}".removesuffix(" True") for name, value in settings.items())
        axes.set_title(" ".join(flags).removeprefix("--schedule "), fontsize=10)
    figure.supxlabel("progress through the run (a dot is a document; the line is the mean)")
    figure.supylabel("difficulty quantile (0 is easiest)")
    figure.savefig(Path(__file__).parents[1] / "docs" / "schedules.png", dpi=80)


if __name__ == "__main__":
    main(sys.argv[1])
