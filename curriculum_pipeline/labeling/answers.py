"""A model's reply, and the reasons why one may give no label."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import orjson

Token = tuple[str, dict[str, float]]
"""What was written, and the log-probability of each alternative."""
DECISIVE = re.compile(r"\d|true|false")
FENCE = re.compile(r"\A\s*(?:<think>.*?</think>\s*)?(?:```(?:json)?)?|```\s*\Z", re.DOTALL)


class Failure(StrEnum):
    REFUSED = "refused"
    EMPTY = "empty"
    CUT_OFF = "cut off"
    MALFORMED = "malformed"
    OUT_OF_RANGE = "out of range"
    REJECTED = "rejected by the server"
    UNANSWERED = "unanswered"


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    finish: str
    tokens: list[Token]
    usage: tuple[int, int] | None
    """Tokens read and written, if the server counted them."""

    @classmethod
    def from_completion(cls, completion: dict[str, Any]) -> Self:
        choice = (completion["choices"] or [{}])[0]
        message = choice.get("message") or {}
        refusal = message.get("refusal") or (message.get("provider_specific_fields") or {}).get("refusal")
        usage = completion.get("usage") or {}
        return cls(
            str(message.get("content") or ""),
            "refusal" if refusal else choice.get("finish_reason") or "stop",
            _decisive((choice.get("logprobs") or {}).get("content") or []),
            (usage["prompt_tokens"], usage.get("completion_tokens") or 0) if usage.get("prompt_tokens") else None,
        )

    def fields(self) -> dict[str, Any] | Failure:
        if self.finish in ("refusal", "content_filter"):
            return Failure.REFUSED
        if self.finish == "length":
            return Failure.CUT_OFF
        if not self.text.strip():
            return Failure.EMPTY
        try:
            fields = orjson.loads(FENCE.sub("", self.text))
        except orjson.JSONDecodeError:
            return Failure.MALFORMED
        return fields if isinstance(fields, dict) else Failure.MALFORMED


def _decisive(positions: list[dict[str, Any]]) -> list[Token]:
    """Keep alternatives only at a value and just after a digit. The rest are punctuation, and most of the bytes."""
    tokens: list[Token] = []
    previous = ""
    for position in positions:
        written = position["token"]
        alternatives = {}
        if DECISIVE.search(written) or previous[-1:].isdigit():
            others = [*(position.get("top_logprobs") or []), position]
            alternatives = {one["token"]: round(one["logprob"], 4) for one in others if one["logprob"] is not None}
        tokens.append((written, alternatives))
        previous = written
    return tokens
