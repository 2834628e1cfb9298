"""`--signal`: what a build orders by. It is one term, or a sum such as `2*learnability+mtld+score:high`."""

import re
from dataclasses import dataclass
from typing import Literal

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.errors import UserError

EASY_ENDS = {
    "flesch_reading_ease": "high",
    "mtld": "low",
    "compression_ratio": "low",
    "tokens": "low",
    "code_om": "low",
}
TERM = re.compile(r"(?:(\d*\.?\d+)\s*\*\s*)?(.+?)(?::(high|low))?")


@dataclass(frozen=True)
class Term:
    name: str
    kind: Literal["model", "measure", "column", "function"]
    easy_end: str
    weight: float = 1

    @property
    def column(self) -> str:
        """Its name in the working tables."""
        return "score" if self.kind == "model" else self.name if self.kind == "measure" else f"own {self.name}"


def parse_signal(signal: str, rubric: Rubric) -> list[Term]:
    return [_term(text.strip(), rubric) for text in signal.split("+")]


def _term(text: str, rubric: Rubric) -> Term:
    if not (match := TERM.fullmatch(text)) or not (weight := float(match[1] or 1)):
        raise UserError(f"--signal: {text!r} is not a term such as mtld or 0.5*mtld, with a weight above 0.")
    name, end = match[2], match[3]
    known = EASY_ENDS | {rubric.name: rubric.easy_end}
    if name in known:
        if end not in (None, known[name]):
            raise UserError(f"--signal: the easy end of {name} is {known[name]}, and no order runs from hard to easy.")
        return Term(name, "model" if name == rubric.name else "measure", known[name], weight)
    if not end:
        raise UserError(
            f"--signal: {name} is none of {', '.join(known)}. For a column of the input or a function of your own, "
            f"say which end is easy: {name}:high or {name}:low."
        )
    return Term(name, "function" if ":" in name else "column", end, weight)
