"""Why a document is where it is, in words."""

from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.shards.rows import Row

# By schedule, or by schedule and stage.
RULES = {
    "anneal easy_first": "favours easy text and puts off junk",
    "anneal catch_up": "repays the hard text and junk that were put off",
    "anneal plain": "has the corpus's own mix",
    "resample": "draws with a preference for easy text that fades over the run",
    "random": "takes all documents alike",
    "sorted": "takes the easiest documents that are left",
    "pacing": "draws from the unused documents below a rising bar of difficulty",
    "warmup warmup": "draws from the unused documents below a rising bar of difficulty",
    "warmup random": "takes alike all that the warm-up left",
    "interleaved": "takes the next band of difficulty in its sweep",
    "stages": "holds one of three classes of difficulty",
    "hybrid": "holds one of three classes of difficulty, and reviews the harder half of earlier ones",
}
LEFT_OUT = {
    "train": "It could be trained on, but the seeded draw for the budget passed it over.",
    "held_out": "A seeded hash of its text put it in the validation set.",
    "validation": "It is in the validation set that --val named.",
    "empty": "Left out: its text is null or empty.",
    "duplicate": "Left out: it is an exact copy of another document (--dedupe).",
    "junk": "Left out: it is more likely junk than not (--drop-junk).",
    "below_min_score": "Left out: it scores below --min-score.",
    "below_top": "Left out: it is outside the best --top.",
}


def why_not(row: Row) -> str:
    """Of a document that is in no step."""
    if row["split"] == "contaminated":
        return f"Left out: it repeats {row['match']}, of the validation set or a benchmark."
    return LEFT_OUT.get(row["split"], f"Left out as {row['split']}.")


def why(manifest: Manifest, row: Row, entry: Row) -> str:
    """`row` is the document's in `scores/`, and `entry` this appearance's in `order/`."""
    step, schedule = manifest.steps[entry["step"]], manifest.settings.schedule
    compared = [
        f"{name} {figure(row.get(name))} (the step's mean is {figure(step.mean_signals[name])}, "
        f"the corpus's {figure(mean)})"
        for name, mean in manifest.corpus_means.items()
        if mean is not None
    ]
    rule = RULES.get(f"{schedule} {step.curriculum_stage}") or RULES.get(schedule, "follows its plan")
    told = f"It has {' and '.join(compared)}. Step {step.step} {rule}."
    if "chance" not in entry:
        return told
    if (chance := entry["chance"]) is None:
        return f"{told} This document meets the budget, so it comes last whatever its scores, and may be cut."
    if chance > 0.9999:
        return f"{told} The plan sends every such document here."
    return (
        f"{told} The plan gave such a document a {100 * chance:.3g}% chance of it, "
        f"{chance * len(manifest.steps):.2f} times a shuffle's, and the seeded draw fell here."
    )


def figure(value: float | None) -> str:
    return "null" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
