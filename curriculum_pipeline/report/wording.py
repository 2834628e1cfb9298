"""Numbers, names and tables, as a report writes them."""

import math

LABELS = {
    "flesch_reading_ease": "Flesch reading ease",
    "mtld": "MTLD (lexical diversity)",
    "compression_ratio": "compression ratio",
    "tokens": "length in tokens",
}
SIDES = {
    "train": "Kept for training",
    "held_out": "Held out for validation",
    "contaminated": "Repeat validation or benchmark text",
    "duplicate": "Exact copies (--dedupe)",
    "junk": "Junk (--drop-junk)",
    "below_min_score": "Below --min-score",
    "below_top": "Outside the best --top",
    "empty": "Null or empty",
}
SCHEDULES = {
    "anneal": "The run opens on easy text, evenly repays what it put off, and ends on the corpus's own mix.",
    "random": "The run is a plain shuffle, so every step should sit near the corpus's mean.",
    "warmup": "The first tenth of the run rises from the easiest text. The rest is shuffled.",
    "interleaved": "The run sweeps from easy to hard several times, each time over other documents.",
    "stages": "The run takes simple, medium and complex text in turn, each shuffled.",
    "sorted": "The run goes strictly from easy to hard.",
    "pacing": "Each step draws from the unused documents below a limit of difficulty, which rises through the run.",
    "resample": "Each step draws by weights that favour easy text, less and less as the run goes on.",
    "hybrid": "The run takes simple, medium and complex text in turn, and goes over the harder half of each again.",
}


def heading(signal: str) -> str:
    """A user's own signal keeps its spelling."""
    text = label(signal)
    return text[0].upper() + text[1:] if signal in (*LABELS, "learnability", "junk") else text


def label(signal: str) -> str:
    return LABELS.get(signal, signal)


def rounded(count: float) -> str:
    """Such as 18.8M."""
    for unit, size in (("T", 1e12), ("B", 1e9), ("M", 1e6), ("K", 1e3)):
        if count >= max(0.9995 * size, 1e4):
            return f"{count / size:.3g}{unit}"
    return f"{count:,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float) -> str:
    return "<0.01%" if 0 < share < 0.0001 else f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def value(signal: str, number: float | None) -> str:
    if number is None or math.isnan(number):
        return "null"
    if signal == "junk":
        return f"{number:.1%}"
    return f"{number:,.0f}" if 100 <= abs(number) < 1e15 else f"{number:#.3g}" if number else "0"


def aligned(rows: list[list[str]]) -> str:
    """A table in plain text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(["", *map(str.ljust, row, widths)]).rstrip() for row in rows)
