"""The step of GEPA in which a strong model reads the labeler's mistakes and rewrites its prompt."""

from collections.abc import Iterable

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.labeling.answers import Answer, Failure
from curriculum_pipeline.labeling.client import Client
from curriculum_pipeline.labeling.labels import Label
from curriculum_pipeline.labeling.prompts import GUARD, Request, fenced, json_request, tidy

TASK = """\
A small language model labels documents by following a prompt. Rewrite the prompt so that its labels come closer \
to a teacher's. You are given the prompt and some documents, each with the small model's label, the teacher's, and \
the teacher's reason. Find what the small model misjudges, and give it short, concrete rules that carry over to \
other documents. Keep the scale of {low} to {high}. Do not quote the documents, and do not describe the form of the \
answer, which is added for you. The prompt must be at most {limit} characters long.

The teacher's rubric:
{rubric}

{guard}

Answer in JSON: {{"prompt": "<the new prompt>"}}"""
JUNK_WEIGHT = 0.2


def closeness(given: Label | Failure, wanted: Label, rubric: Rubric) -> float:
    """1 for the teacher's label, and 0 for the opposite one or for none."""
    if isinstance(given, Failure):
        return 0.0
    error = abs(given.score - wanted.score) / (rubric.high - rubric.low)
    if given.junk is not None and wanted.junk is not None:
        error = (1 - JUNK_WEIGHT) * error + JUNK_WEIGHT * abs(given.junk - wanted.junk)
    return 1 - error


def feedback(given: Label | Failure, wanted: Label) -> str:
    said = f"no label (its reply was {given})" if isinstance(given, Failure) else given
    return f"Small model: {said}. Teacher: {wanted}." + (f" Reason: {wanted.reason}" if wanted.reason else "")


def reflection_request(
    prompt: str, cases: Iterable[tuple[str, str]], rubric: Rubric, limit: int, max_tokens: int
) -> Request:
    """`cases` are texts with their feedback."""
    task = TASK.format(low=rubric.low, high=rubric.high, limit=limit, rubric=rubric.instructions.strip(), guard=GUARD)
    shown = "\n\n".join([f"<prompt>\n{prompt}\n</prompt>", *(f"{fenced(text)}\n{note}" for text, note in cases)])
    return json_request("reflection", task, shown, {"prompt": {"type": "string"}}, max_tokens)


def rewrite(client: Client, prompt: str, cases: Iterable[tuple[str, str]], rubric: Rubric, limit: int) -> str | Failure:
    """A draft over the limit is sent back once. It may still be too long: a prompt cut short would be worse."""
    request = reflection_request(prompt, cases, rubric, limit, client.endpoint.max_tokens)
    draft: str | Failure = client.ask(request, _read)
    if isinstance(draft, Failure) or len(draft) <= limit:
        return draft
    complaint = f"That is {len(draft)} characters. Shorten it to well under {limit}."
    turns = [{"role": "assistant", "content": draft}, {"role": "user", "content": complaint}]
    shorter: str | Failure = client.ask(request | {"messages": request["messages"] + turns}, _read)
    return draft if isinstance(shorter, Failure) else shorter


def _read(answer: Answer) -> str | Failure:
    fields = answer.fields()
    if isinstance(fields, Failure):
        return fields
    prompt = fields.get("prompt")
    return (tidy(prompt) or Failure.EMPTY) if isinstance(prompt, str) else Failure.MALFORMED
