"""The expected score, and the chance of junk, from a reply's log-probabilities."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from curriculum_pipeline.labeling.answers import Token

SCORE = re.compile(r'"score"\s*:\s*(?=\d)')
JUNK = re.compile(r'"junk"\s*:\s*(?=true|false)')


def junk_probability(tokens: Sequence[Token]) -> float | None:
    choices = _choices_at(JUNK, tokens)
    first = choices[0][1] if choices else []
    yes, no = (sum(chance for text, chance in first if text.startswith(word)) for word in ("true", "false"))
    return yes / (yes + no) if yes + no else None


def expected_score(tokens: Sequence[Token], low: int, high: int) -> float | None:
    """Probabilities are those from before the constraint, so each position is normalized over what is allowed.

    Where "10" is two tokens, a "1" stands for both 1 and 10. If the model wrote it, the next position divides it.
    If it wrote something else, the server does not say, and the "1" goes to whichever is nearer the other scores.
    """
    completions = _completions(low, high)
    settled: defaultdict[int, float] = defaultdict(float)
    unsettled: list[tuple[list[int], float]] = []
    prefix, mass = "", 1.0
    for written, alternatives in _choices_at(SCORE, tokens):
        whole_numbers = any(len(_split(text)[0]) > 1 for text, _ in alternatives)
        branches = []
        for text, chance in alternatives:
            digits, rest = _split(text)
            scores = completions.get(prefix + digits, [])
            if rest or whole_numbers or not digits:
                scores = [score for score in scores if str(score) == prefix + digits]
            if scores:
                branches.append((text, scores, chance))
        total = sum(chance for *_, chance in branches)
        if not total:
            break
        onward = 0.0
        for text, scores, chance in branches:
            if len(scores) == 1:
                settled[scores[0]] += mass * chance / total
            elif text == written:
                onward += mass * chance / total
            else:
                unsettled.append((scores, mass * chance / total))
        prefix, mass = prefix + written, onward
        if not mass:
            break
    if mass or not settled:
        return None
    mean = sum(score * chance for score, chance in settled.items())
    for scores, chance in unsettled:
        pulls = [sum(known * 0.5 ** abs(score - other) for other, known in settled.items()) for score in scores]
        mean += chance * sum(score * pull for score, pull in zip(scores, pulls, strict=True)) / sum(pulls)
    return min(max(mean, low), high)


def _choices_at(field: re.Pattern[str], tokens: Sequence[Token]) -> list[tuple[str, list[tuple[str, float]]]]:
    """The tokens from a field's value on, with chances, less any punctuation that the first shares with the value."""
    found = field.search("".join(written for written, _ in tokens))
    if not found:
        return []
    skip, start = found.end(), 0
    while skip >= len(tokens[start][0]):
        skip -= len(tokens[start][0])
        start += 1
    written, alternatives = tokens[start]
    lead = written[:skip].strip()
    first = [
        (text.lstrip().removeprefix(lead).lstrip(), math.exp(logprob))
        for text, logprob in alternatives.items()
        if text.lstrip().startswith(lead)
    ]
    later = [
        (text, [(other, math.exp(logprob)) for other, logprob in others.items()])
        for text, others in tokens[start + 1 : start + 4]
    ]
    return [(written[skip:], first), *later]


def _split(text: str) -> tuple[str, str]:
    rest = text.lstrip("0123456789")
    return text[: len(text) - len(rest)], rest


@cache
def _completions(low: int, high: int) -> dict[str, list[int]]:
    """The scores that each run of digits can begin."""
    completions: dict[str, list[int]] = {}
    for score in range(low, high + 1):
        for length in range(1, len(str(score)) + 1):
            completions.setdefault(str(score)[:length], []).append(score)
    return completions
