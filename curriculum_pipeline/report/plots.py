"""The plots of a build's report."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.report.facts import Portion
from curriculum_pipeline.report.page import COLOURS, GREY, Plot
from curriculum_pipeline.report.wording import heading, label, percent, rounded, value
from curriculum_pipeline.schedule.rating import Ranking
from curriculum_pipeline.shards.manifest import Outline

EASY_TO_HARD = ("#0b5394", "#5b9bd0", "#d5dde5", "#f0a868", "#c24e00")
BINS, TAIL = 40, 0.005
NAMED_STAGES, SHADED_STAGES, CORRELATED_DOCUMENTS = 5, 40, 10_000
SHARES = {"tickformat": ".2~%", "hoverformat": ".2%", "rangemode": "tozero"}
SHORT = {"flesch_reading_ease": "Flesch", "mtld": "MTLD", "compression_ratio": "compression", "tokens": "length"}


def by_step(outline: Outline, signal: str, easy_end: str | None) -> Plot:
    mean, steps, junk = outline.corpus_means[signal], len(outline.steps), signal == "junk"
    means = {
        "name": "each step",
        "y": [step.mean_signals[signal] for step in outline.steps],
        "mode": "lines+markers" if steps <= 100 else "lines",
        "line": {"color": COLOURS[junk], "width": 2},
        "marker": {"size": 4 if steps > 5 else 8},
    }
    corpus = {
        "name": f"corpus mean, {value(signal, mean)}",
        "x": [-0.5, steps - 0.5],
        "y": [mean, mean],
        "mode": "lines",
        "line": {"color": GREY, "dash": "dash", "width": 1.5},
        "hoverinfo": "skip",
    }
    layout = _over_steps(outline) | _stage_marks(outline) | {"yaxis": SHARES if junk else {}}
    caption = "The mean probability of junk." if junk else _direction(easy_end)
    return Plot(f"Mean {label(signal)} by step", [means, corpus], layout, f"{caption} Weighted by tokens.")


def planned_mix(outline: Outline, bands: Mapping[str, Sequence[float]], ranked: bool) -> Plot:
    edges = np.arange(len(outline.steps) + 1) - 0.5
    areas = [
        {"name": name, "x": edges, "y": [*shares, shares[-1]], "mode": "lines", "stackgroup": "mix"}
        | {"line": {"shape": "hv", "width": 0, "color": colour}, "fillcolor": colour}
        for (name, shares), colour in zip(bands.items(), EASY_TO_HARD, strict=True)
    ]
    layout = {"yaxis": SHARES | {"range": [0, 1]}, "legend": {"traceorder": "normal"}, "hovermode": False}
    scale = "a rank in the corpus" if ranked else "the model's score"
    caption = f"Each step's share of tokens by ease, which is {scale} on a scale where 10 is easiest."
    return Plot("The planned mix", areas, _over_steps(outline) | layout, caption)


def tokens_by_stage(outline: Outline) -> Plot:
    stages = outline.stages[:SHADED_STAGES]
    tokens = [stage.tokens for stage in stages]
    texts = [f"{rounded(count)} ({percent(count / outline.tokens)})" for count in tokens]
    return _bars("Tokens by stage", [stage.curriculum_stage for stage in stages], tokens, texts)


def portions(title: str, items: Sequence[Portion]) -> Plot:
    shares = [item.corpus_share for item in items]
    return _bars(title, [item.name for item in items], shares, list(map(percent, shares)))


def distribution(signal: str, values: Array, tokens: Array, easy_end: str | None) -> Plot:
    """It needs a value that is finite."""
    known, logarithmic = np.isfinite(values), signal == "tokens"
    ranking = Ranking.of(values[known].astype(float), tokens[known])
    low, median, high = ranking.values[np.searchsorted(ranking.below[1:-1], [TAIL, 0.5, 1 - TAIL])]
    margin = (low == high) * max(abs(low) / 2, 0.5)
    edges = (np.geomspace if logarithmic else np.linspace)(low - margin, high + margin, BINS + 1)
    bins = np.searchsorted(edges[1:-1], ranking.values, "right")
    bars = {
        "type": "bar",
        "x": (edges[1:] + edges[:-1]) / 2,
        "width": np.diff(edges) * 0.9,
        "y": np.bincount(bins, np.diff(ranking.below), BINS),
        "marker": {"color": COLOURS[signal == "junk"]},
        "hovertemplate": "%{y} of the tokens near %{x}<extra></extra>",
    }
    axis = (
        {"type": "log", "dtick": "D2", "tickformat": "~s", "hoverformat": ",.0f"}
        if logarithmic
        else {"hoverformat": ".3~r"}
    )
    caption = f"Median {value(signal, median)}. {_direction(easy_end)}"
    if null := tokens[~known].sum() / tokens.sum():
        caption += f" Null for {percent(null)} of the tokens."
    layout = {"xaxis": axis | (SHARES if signal == "junk" else {}), "yaxis": SHARES}
    return Plot(heading(signal), [bars], layout, caption, height=170)


def rank_correlations(signals: Sequence[Array], tokens: Array) -> Array:
    """Weighted by tokens, over the documents that have both signals. NaN where either does not vary."""
    rows = slice(None, None, -(-len(tokens) // CORRELATED_DOCUMENTS))
    tokens, ranks = tokens[rows], np.array([values[rows] for values in signals], float)
    for values in ranks:
        if (known := ~np.isnan(values)).any():
            values[known] = Ranking.of(values[known], tokens[known]).rank(values[known], 0.5)
    matrix = np.full((len(ranks), len(ranks)), np.nan)
    for first, second in itertools.combinations(range(len(ranks)), 2):
        known = ~np.isnan(ranks[first] + ranks[second])
        if known.sum() > 2 and np.ptp(pair := ranks[[first, second]][:, known], axis=1).all():
            (one, both), (_, other) = np.cov(pair, aweights=tokens[known], ddof=0)
            matrix[first, second] = matrix[second, first] = both / np.sqrt(one * other)
    return matrix


def correlations(signals: Mapping[str, Array], tokens: Array) -> Plot:
    matrix, count = rank_correlations(list(signals.values()), tokens).round(2) + 0.0, len(signals) - 1
    cells = np.where(np.tri(count, dtype=bool), matrix[1:, :-1], np.nan)
    names = [SHORT.get(name, name) for name in signals]
    heatmap = {
        "type": "heatmap",
        "z": cells,
        "text": [["" if np.isnan(cell) else f"{cell:.2f}" for cell in row] for row in cells],
        "texttemplate": "%{text}",
        "textfont": {"color": "#1f2933"},
        "colorscale": [[0, "#ee8434"], [0.5, "#f4f6f8"], [1, "#4a97d6"]],
        "hoverinfo": "skip",
    } | {"zmin": -1, "zmax": 1, "xgap": 2, "ygap": 2, "showscale": False}
    layout = {"xaxis": _named(names[:-1]), "yaxis": _named(names[1:]) | {"autorange": "reversed"}}
    caption = "Correlations of ranks, weighted by tokens, over the documents that have both signals."
    return Plot("How the signals go together", [heatmap], layout, caption, height=90 + 38 * count)


def _bars(title: str, names: Sequence[str], sizes: Sequence[float], texts: Sequence[str]) -> Plot:
    bars = {"type": "bar", "orientation": "h", "x": sizes, "text": texts, "textposition": "auto", "hoverinfo": "skip"}
    layout = {"xaxis": {"visible": False}, "yaxis": _named(names) | {"autorange": "reversed"}}
    return Plot(title, [bars | {"textangle": 0}], layout, height=20 + 30 * len(names))


def _named(names: Sequence[str]) -> dict[str, Any]:
    """By position, since plotly would merge equal names and read some as dates."""
    texts = [name if len(name) <= 30 else f"{name[:29]}…" for name in names]
    return {
        "tickvals": list(range(len(names))),
        "ticktext": texts,
        "showgrid": False,
        "ticks": "",
        "ticklabelstandoff": 6,
    }


def _over_steps(outline: Outline) -> dict[str, Any]:
    steps = len(outline.steps)
    axis = {"title": {"text": "step"}, "range": [-0.5, steps - 0.5], "showgrid": False}
    return {"xaxis": axis | ({"dtick": 1} if steps <= 10 else {}), "hovermode": "x"}


def _stage_marks(outline: Outline) -> dict[str, Any]:
    stages = outline.stages
    shades = [
        {"type": "rect", "x0": stage.first_step - 0.5, "x1": stage.last_step + 0.5, "yref": "paper", "y0": 0, "y1": 1}
        | {"fillcolor": "rgba(123,135,148,0.09)", "line": {"width": 0}, "layer": "below"}
        for stage in stages[::2] * (1 < len(stages) <= SHADED_STAGES)
    ]
    names = [
        {"text": stage.curriculum_stage, "x": (stage.first_step + stage.last_step) / 2, "yref": "paper", "y": 1}
        | {"yanchor": "bottom", "showarrow": False, "font": {"size": 11, "color": GREY}}
        for stage in stages * (1 < len(stages) <= NAMED_STAGES)
    ]
    return {"shapes": shades, "annotations": names, "legend": {"y": 1.09 if names else 1.02}}


def _direction(easy_end: str | None) -> str:
    return {"high": "Higher is easier.", "low": "Lower is easier."}.get(easy_end or "", "")
