"""The teacher and the labeler: a prompt and a document in, a label out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.answers import Answer, Failure
from curriculum_pipeline.labeling.budget import Budget
from curriculum_pipeline.labeling.client import Client, connect
from curriculum_pipeline.labeling.endpoint import Endpoint, Labeler, Teacher
from curriculum_pipeline.labeling.labels import Label, LabelSet, tally
from curriculum_pipeline.labeling.probabilities import expected_score, junk_probability
from curriculum_pipeline.labeling.prompts import Document, Request, judging_request, starting_prompt
from curriculum_pipeline.labeling.store import AnswerStore

Progress = Callable[[int], object]
"""Called with 1 for each document done, as tqdm's `update` is."""

LABELER_OPTIONS = {
    "temperature": 0,
    "logprobs": True,
    "top_logprobs": 20,
    "chat_template_kwargs": {"enable_thinking": False},
}
# With this many failures, a run in which most documents fail is given up without paying for the rest.
EVIDENT_FAILURES = 20


@dataclass(frozen=True)
class Judge:
    """The only maker of judging requests, so that what GEPA evaluates is what the labeler later sends."""

    endpoint: Endpoint
    rubric: Rubric
    prompt: str

    def request(self, text: str) -> Request:
        small = isinstance(self.endpoint, Labeler)
        request = judging_request(self.prompt, text, self.rubric, reason=not small, max_tokens=self.endpoint.max_tokens)
        return request | LABELER_OPTIONS if small else request

    def read(self, answer: Answer) -> Label | Failure:
        fields = answer.fields()
        if isinstance(fields, Failure):
            return fields
        score, junk, reason = fields.get("score"), fields.get("junk"), fields.get("reason", "")
        if isinstance(score, bool) or not isinstance(score, int | float) or not isinstance(reason, str):
            return Failure.MALFORMED
        if not self.rubric.low <= score <= self.rubric.high:
            return Failure.OUT_OF_RANGE
        if score % 1 or (self.rubric.junk and not isinstance(junk, bool)):
            return Failure.MALFORMED
        expected = expected_score(answer.tokens, self.rubric.low, self.rubric.high)
        chance = None
        if self.rubric.junk:
            chance = junk_probability(answer.tokens)
            chance = float(bool(junk)) if chance is None else round(chance, 4)
        return Label(float(score) if expected is None else round(expected, 4), chance, reason.strip())

    def label(self, client: Client, documents: Sequence[Document], progress: Progress | None = None) -> LabelSet:
        repeated = [doc_id for doc_id, count in Counter(doc_id for doc_id, _ in documents).items() if count > 1]
        if repeated:
            raise UserError(f"Two documents have the id `{repeated[0]}`. Give each its own.")
        results: dict[int, Label | Failure] = {}
        failures: list[Failure] = []
        allowed = self.endpoint.max_failed

        def take(number: int, result: Label | Failure) -> None:
            results[number] = result
            if progress:
                progress(1)
            if isinstance(result, Failure):
                failures.append(result)
                evident = len(failures) >= EVIDENT_FAILURES and len(failures) > max(0.5, allowed) * len(results)
                if evident or len(failures) > allowed * len(documents) or len(failures) == len(documents):
                    raise UserError(
                        f"{self.endpoint.model}: too many replies gave no label: {len(failures)} of the first "
                        f"{len(results)} ({tally(failures)}). {advice(client, failures)}"
                    )

        client.ask_all((self.request(text) for _, text in documents), self.read, take)
        labels = LabelSet(self.rubric, self.endpoint.model, {})
        for number, (doc_id, _) in enumerate(documents):
            if isinstance(result := results[number], Failure):
                labels.unlabelled[doc_id] = result.value
            else:
                labels.by_id[doc_id] = result
        return labels


def advice(client: Client, failures: Sequence[Failure]) -> str:
    commonest = Counter(failures).most_common(1)[0][0]
    if commonest in (Failure.REJECTED, Failure.UNANSWERED):
        return f"The last fault: {client.last_fault}"
    if commonest is Failure.CUT_OFF:
        return "Raise `max_tokens`, or turn the model's thinking off."
    return "Use a model and a server that follow a JSON schema, or raise `max_failed`."


def label_with_teacher(
    documents: Sequence[Document],
    rubric: Rubric,
    teacher: Teacher,
    store: AnswerStore,
    budget: Budget,
    progress: Progress | None = None,
) -> LabelSet:
    with connect(teacher, store, budget) as client:
        return Judge(teacher, rubric, starting_prompt(rubric)).label(client, documents, progress)


def label_with_labeler(
    documents: Sequence[Document],
    rubric: Rubric,
    prompt: str,
    labeler: Labeler,
    store: AnswerStore,
    budget: Budget,
    progress: Progress | None = None,
) -> LabelSet:
    with connect(labeler, store, budget) as client:
        return Judge(labeler, rubric, prompt).label(client, documents, progress)
