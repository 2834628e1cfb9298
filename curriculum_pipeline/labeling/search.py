"""dspy.GEPA, run on the labeler's own requests.

DSPy's adapters would wrap the prompt in a format of their own, and its clients would bypass the store and the budget.
So the predictor and the proposer call our clients, and GEPA does the search: the Pareto front, the minibatches and
the acceptance of candidates. It is seeded, so a rerun replays from the store.
"""

import io
import logging
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, Literal

from pydantic import BaseModel

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling import libraries
from curriculum_pipeline.labeling.answers import Failure
from curriculum_pipeline.labeling.client import Client
from curriculum_pipeline.labeling.judge import Judge, advice
from curriculum_pipeline.labeling.labels import Label, tally
from curriculum_pipeline.labeling.limits import SearchSettings
from curriculum_pipeline.labeling.reflection import closeness, feedback, rewrite

Example = tuple[str, Label]
MAX_THREADS = 64


class Candidate(BaseModel):
    prompt: str
    parent: int | None
    outcome: Literal["start", "accepted", "rejected", "too long"]
    train_score: float | None
    """Mean closeness to the teacher on the training documents that this prompt met, which differ between prompts."""
    validation_score: float | None


class Search:
    def __init__(self, labeler: Client, reflector: Client, rubric: Rubric, settings: SearchSettings) -> None:
        self._labeler, self._reflector, self._rubric, self._settings = labeler, reflector, rubric, settings
        self._parents: dict[str, str | None] = {}
        self._train_scores: defaultdict[str, dict[int, float]] = defaultdict(dict)
        self._rewrites: list[str | Failure] = []
        self._error: Exception | None = None

    def run(self, start: str, train: Sequence[Example], validation: Sequence[Example]) -> tuple[str, list[Candidate]]:
        """The best prompt, and every prompt that was proposed."""
        dspy = libraries.load("dspy")
        search = self

        class Predictor(dspy.Predict):  # type: ignore[misc, name-defined]
            def forward(self, document: str) -> Any:
                prompt = self.signature.instructions
                prediction = dspy.Prediction(label=search._label(prompt, document), prompt=prompt)
                if dspy.settings.trace is not None:
                    dspy.settings.trace.append((self, {"document": document}, prediction))
                return prediction

        def metric(gold: Any, pred: Any, trace: Any = None, pred_name: Any = None, pred_trace: Any = None) -> Any:
            score = closeness(pred.label, gold.label, self._rubric)
            if gold.number < len(train):
                self._train_scores[pred.prompt][gold.number] = score
            return dspy.Prediction(score=score, feedback=feedback(pred.label, gold.label))

        examples = [
            dspy.Example(document=text, label=label, number=number).with_inputs("document")
            for number, (text, label) in enumerate([*train, *validation])
        ]
        self._parents[start] = None
        optimizer = dspy.GEPA(
            metric,
            max_metric_calls=self._settings.max_calls(len(validation)),
            reflection_minibatch_size=min(self._settings.minibatch, len(train)),
            instruction_proposer=self._propose,
            use_merge=False,
            num_threads=min(MAX_THREADS, self._labeler.endpoint.in_flight),
            track_stats=True,
            seed=self._settings.seed,
            gepa_kwargs={"stop_callbacks": lambda state: bool(self._error) or state.i + 1 >= self._settings.rounds},
        )
        with _quiet():
            best = optimizer.compile(
                Predictor(dspy.Signature("document -> label", start)),
                trainset=examples[: len(train)],
                valset=examples[len(train) :],
            )
        self._raise_if_failed()
        results = best.detailed_results
        prompts = [program.signature.instructions for program in results.candidates]
        scores = dict(zip(prompts, results.val_aggregate_scores, strict=True))
        return best.signature.instructions, [self._candidate(prompt, scores.get(prompt)) for prompt in self._parents]

    def _label(self, prompt: str, text: str) -> Label | Failure:
        judge = Judge(self._labeler.endpoint, self._rubric, prompt)
        if not self._error:
            with self._keeping_errors():
                return self._labeler.ask(judge.request(text), judge.read)
        return Failure.UNANSWERED

    def _propose(self, candidate: dict[str, str], reflective_dataset: Any, components_to_update: list[str]) -> Any:
        """Handing back the parent makes GEPA reject the round, at no cost."""
        (name,) = components_to_update
        parent, limit = candidate[name], self._settings.max_prompt_chars
        cases = [(case["Inputs"]["document"], case["Feedback"]) for case in reflective_dataset[name]]
        if not self._error:
            with self._keeping_errors():
                child = rewrite(self._reflector, parent, cases, self._rubric, limit)
                self._rewrites.append(child)
                if not isinstance(child, Failure):
                    self._parents.setdefault(child, parent)
                    return {name: child if len(child) <= limit else parent}
        return {name: parent}

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        """GEPA would swallow an error, a spent budget included, and score it as a bad prompt."""
        try:
            yield
        except Exception as error:
            self._error = self._error or error

    def _raise_if_failed(self) -> None:
        if self._error:
            raise self._error
        failures = [result for result in self._rewrites if isinstance(result, Failure)]
        if failures and len(failures) == len(self._rewrites):
            raise UserError(
                f"{self._reflector.endpoint.model}: no reflection gave a prompt ({tally(failures)}). "
                f"{advice(self._reflector, failures)}"
            )

    def _candidate(self, prompt: str, validation_score: float | None) -> Candidate:
        parent, scores = self._parents[prompt], self._train_scores[prompt].values()
        outcome: Literal["start", "accepted", "rejected", "too long"] = "rejected"
        if parent is None:
            outcome = "start"
        elif validation_score is not None:
            outcome = "accepted"
        elif len(prompt) > self._settings.max_prompt_chars:
            outcome = "too long"
        return Candidate(
            prompt=prompt,
            parent=None if parent is None else list(self._parents).index(parent),
            outcome=outcome,
            train_score=statistics.fmean(scores) if scores else None,
            validation_score=validation_score,
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """DSPy prints a bar for each minibatch and logs every prompt. GEPA's own bar, on stderr, stays."""
    logger = logging.getLogger("dspy")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)
