"""What each hop is likely to cost, worked out without a request. The cap, not this, is the guarantee."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.labeling.client import stored
from curriculum_pipeline.labeling.endpoint import Endpoint, Labeler, Teacher
from curriculum_pipeline.labeling.judge import Judge
from curriculum_pipeline.labeling.limits import SearchSettings
from curriculum_pipeline.labeling.prices import price_of
from curriculum_pipeline.labeling.prompts import HEAD, MIDDLE, Document, Request, starting_prompt
from curriculum_pipeline.labeling.reflection import reflection_request
from curriculum_pipeline.labeling.store import AnswerStore, answer_key

BYTES_PER_TOKEN = 4
# Allowances for a reply, with some hidden reasoning.
TEACHER_TOKENS, REFLECTION_TOKENS = 250, 2000
LONGEST_EXCERPT = "x" * (HEAD + MIDDLE)


@dataclass(frozen=True)
class Estimate:
    hop: str
    model: str
    requests: int
    dollars: float

    def __str__(self) -> str:
        cost = f"about ${self.dollars:,.2f}" if self.dollars or not self.requests else "taken to be free"
        return f"{self.hop}: {self.requests:,} requests to {self.model}, {cost}"


def estimate_teacher(documents: Sequence[Document], rubric: Rubric, teacher: Teacher, store: AnswerStore) -> Estimate:
    """Stored answers cost nothing."""
    judge = Judge(teacher, rubric, starting_prompt(rubric))
    requests = {answer_key(teacher.model, request): request for request in (judge.request(t) for _, t in documents)}
    missing = [request for key, request in requests.items() if stored(store, teacher, key, judge.read) is None]
    dollars = sum(_cost(teacher, request, TEACHER_TOKENS) for request in missing)
    return Estimate("teacher", teacher.model, len(missing), dollars)


def estimate_reflection(rubric: Rubric, reflection: Teacher, settings: SearchSettings) -> Estimate:
    cases = [(LONGEST_EXCERPT, "x" * 200)] * settings.minibatch
    limit = settings.max_prompt_chars
    request = reflection_request("x" * limit, cases, rubric, limit, reflection.max_tokens)
    dollars = settings.rounds * _cost(reflection, request, REFLECTION_TOKENS)
    return Estimate("reflection", reflection.model, settings.rounds, dollars)


def estimate_labeler(documents: int, test: int, rubric: Rubric, labeler: Labeler, settings: SearchSettings) -> Estimate:
    """For `documents` to label, GEPA's trials and the two passes over `test` documents, all at full length."""
    requests = documents + test + (test + settings.max_calls(settings.max_validation) if settings.rounds else 0)
    request = Judge(labeler, rubric, "x" * settings.max_prompt_chars).request(LONGEST_EXCERPT)
    return Estimate("labeler", labeler.model, requests, requests * _cost(labeler, request, labeler.max_tokens))


def _cost(endpoint: Endpoint, request: Request, written: int) -> float:
    return price_of(endpoint).of(len(orjson.dumps(request)) / BYTES_PER_TOKEN, min(written, endpoint.max_tokens))
