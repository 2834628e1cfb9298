"""A probe's result in words and tables, for the terminal, Dagster and the report alike."""

from curriculum_pipeline.probe.results import ArmResult, Probed
from curriculum_pipeline.probe.verdicts import CLAIMED_POINTS, CLAIMED_SHARE, Comparison
from curriculum_pipeline.report.wording import aligned

Table = list[list[str]]  # The first row is the header.
NOTABLE_REPEATS = 0.01
MET = {True: "met", False: "not met"}
CONTROL = {
    True: "The control passed: two random orders came out within noise.",
    False: "THE CONTROL FAILED: two random orders differ, so trust no verdict here. Run it again with more --seeds.",
}


def summarize(probed: Probed) -> str:
    parts = [setup(probed), *(f"{title}\n{aligned(table)}" for title, table in tables(probed).items())]
    return "\n\n".join([*parts, "\n".join(remarks(probed))])


def setup(probed: Probed) -> str:
    records = [run.record for run in probed.runs]
    hardware = " and ".join(sorted({record.hardware for record in records}))
    return (
        f"{len(records)} runs of {probed.recipe.tokens:,} tokens, {len(probed.arms[0].runs)} seeds an arm. "
        f"Preset {probed.preset}: {records[0].parameters:,} parameters, {probed.decay} learning rate. "
        f"Trained in {sum(record.cpu_seconds for record in records) / 60:,.1f} CPU minutes ({hardware})."
    )


def tables(probed: Probed) -> dict[str, Table]:
    final = {
        f"Final loss on the {named(text)} text ({tokens:,} tokens)": [
            ["arm", "loss", "spread", "perplexity", "against random", "verdict"],
            *(_final(arm, text) for arm in probed.arms),
        ]
        for text, tokens in probed.text_tokens.items()
    }
    header = ["arm", "loss after warm-up", "against random", "verdict", "tokens to random's final loss"]
    return final | {"Along the validation curves": [header, *map(_on_the_way, probed.arms)]}


def remarks(probed: Probed) -> list[str]:
    lines = [
        "Spread is the standard deviation between seeds. Each ± is a 95% interval, corrected for the number of arms.",
        CONTROL[probed.control_passed],
    ]
    for text, claim in probed.claims.items():
        lines.append(
            f"On the {named(text)} text, --top {100 * (probed.top or 0):g}% makes perplexity "
            f"{abs(claim.share_lower):.1%} {'lower' if claim.share_lower > 0 else 'higher'}, "
            f"or {abs(claim.points_lower):,.1f} points. "
            f"The claim of {CLAIMED_SHARE:.0%} lower beyond noise is {MET[claim.share_met]}, "
            f"and that of {CLAIMED_POINTS:g} points lower beyond noise is {MET[claim.points_met]}."
        )
    for arm in probed.arms:
        if (share := max(run.repeated_tokens for run in arm.runs) / probed.recipe.tokens) > NOTABLE_REPEATS:
            lines.append(f"{min(share, 1):.0%} of the tokens of {arm.name} are repeats, which may outweigh its order.")
    return lines


def named(text: str) -> str:
    return text.replace("_", "-")


def interval(comparison: Comparison) -> str:
    return f"{comparison.difference:+.4f} ± {comparison.margin:.4f}"


def _final(arm: ArmResult, text: str) -> list[str]:
    outcome = arm.outcomes[text]
    numbers = f"{outcome.loss:.4f}", f"{outcome.spread:.4f}", f"{outcome.perplexity:,.1f}"
    return [arm.name, *numbers, *_compared(outcome.against_baseline)]


def _on_the_way(arm: ArmResult) -> list[str]:
    reached = "not reached" if arm.tokens_to_baseline is None else f"{arm.tokens_to_baseline:,}"
    return [arm.name, f"{arm.warm_up_loss:.4f}", *_compared(arm.warm_up), reached]


def _compared(comparison: Comparison | None) -> list[str]:
    return [interval(comparison), comparison.verdict] if comparison else ["", ""]
