"""A probe's `report.html`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from curriculum_pipeline.probe import summary
from curriculum_pipeline.probe.records import VALIDATION, Metrics
from curriculum_pipeline.probe.results import ArmResult, Probed
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.report.page import COLOURS, GREY, Block, Headline, Page, Plot, Row, Section, Table, Text

TOKENS = {"title": {"text": "tokens"}}


def page(probed: Probed) -> Page:
    *finals, on_the_way = (Table(rows[0], rows[1:], title) for title, rows in summary.tables(probed).items())
    verdicts: list[Block] = [Text(line) for line in summary.remarks(probed)]
    if not probed.control_passed:
        verdicts.insert(0, Text(summary.CONTROL[False], "warning"))
    metrics = [
        _metric(probed, "Gradient noise scale, in tokens", lambda entry: entry.noise_scale, "log"),
        _metric(probed, "Training loss", lambda entry: entry.loss),
        _metric(probed, "Gradient norm", lambda entry: entry.gradient_norm, "log"),
        _metric(probed, "Learning rate", lambda entry: entry.learning_rate),
    ]
    return Page(
        "Does the curriculum help?",
        summary.setup(probed),
        [
            Headline(found.verdict, arm.name, f"{summary.interval(found)} in validation loss")
            for arm in probed.arms
            if (found := arm.outcomes[VALIDATION].against_baseline)
        ],
        [
            Section("Verdicts", [Row([_finals(probed, text) for text in probed.text_tokens]), *finals, *verdicts]),
            Section("Validation curves", [Row(_curves(probed)), on_the_way]),
            Section("Training", [Row(metrics, 460), _phases(probed)]),
        ],
    )


def _colours(probed: Probed) -> list[tuple[ArmResult, str]]:
    return [(arm, COLOURS[(at - 1) % len(COLOURS)] if at else GREY) for at, arm in enumerate(probed.arms)]


def _lines(probed: Probed, tokens: Array, values: Callable[[ArmResult], Array]) -> list[dict[str, Any]]:
    return [
        {"x": tokens, "y": values(arm), "name": arm.name, "mode": "lines", "line": {"color": colour, "width": 1.6}}
        for arm, colour in _colours(probed)
    ]


def _finals(probed: Probed, text: str) -> Plot:
    baseline, traces = np.array([run.record.final[text] for run in probed.arms[0].runs]), []
    for arm, colour in _colours(probed):
        if found := arm.outcomes[text].against_baseline:
            seeds = np.array([run.record.final[text] for run in arm.runs]) - baseline
            dots = {"mode": "markers", "name": arm.name, "y": [arm.name] * len(seeds)}
            bar = {"type": "constant", "value": found.margin, "color": colour}
            traces.append(dots | {"x": seeds, "marker": {"color": colour, "size": 6, "opacity": 0.5}})
            traces.append(dots | {"x": [found.difference], "marker": {"color": colour, "size": 11}, "error_x": bar})
    layout = {
        "showlegend": False,
        "xaxis": {"title": {"text": "nats; lower is better"}, "zeroline": True, "rangemode": "tozero"},
        "yaxis": {"autorange": "reversed", "type": "category"},
    }
    title = f"Final loss against random, on the {summary.named(text)} text"
    return Plot(title, traces, layout, "A small dot is a seed. An arm whose bar crosses zero is within noise.")


def _curves(probed: Probed) -> list[Plot]:
    def mean(arm: ArmResult) -> Array:
        return np.array([run.record.curve for run in arm.runs])[..., 1].mean(axis=0)

    tokens, baseline = np.array(probed.runs[0].record.curve)[:, 0], mean(probed.arms[0])
    caption = "The mean of the seeds, on a fixed quarter of the validation set."
    gaps = _lines(probed, tokens, lambda arm: mean(arm) - baseline)
    return [
        Plot("Validation loss", _lines(probed, tokens, mean), {"xaxis": TOKENS}, caption),
        Plot("Validation loss against random", gaps, {"xaxis": TOKENS}, "Below zero is ahead of the baseline."),
    ]


def _metric(probed: Probed, title: str, value: Callable[[Metrics], float | None], scale: str = "linear") -> Plot:
    def mean(arm: ArmResult) -> Array:
        values = np.array([list(map(value, run.record.metrics)) for run in arm.runs], float)
        return np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)

    tokens = np.array([entry.tokens for entry in probed.runs[0].record.metrics])
    return Plot(title, _lines(probed, tokens, mean), {"xaxis": TOKENS, "yaxis": {"type": scale}})


def _phases(probed: Probed) -> Plot:
    rows = {f"{arm.name}, seed {run.seed}": run.phases for arm in probed.arms for run in arm.runs}
    traces = []
    for state in sorted({phase.state for phases in rows.values() for phase in phases}):
        spans = [(row, p.start, p.stop - p.start) for row, phases in rows.items() for p in phases if p.state == state]
        style = {"type": "bar", "orientation": "h", "name": f"state {state}", "marker": {"color": COLOURS[state - 1]}}
        traces.append(style | dict(zip(("y", "base", "x"), zip(*spans, strict=True), strict=True)))
    layout = {"barmode": "overlay", "xaxis": TOKENS, "yaxis": {"categoryarray": list(rows), "autorange": "reversed"}}
    caption = "States of one hidden Markov model over every run's loss, gradient norm, weight norm and noise scale."
    return Plot("Phases", traces, layout, caption, 110 + 22 * len(rows))
