import json

import pytest

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.budget import OverBudget
from curriculum_pipeline.labeling.endpoint import Labeler, Teacher
from curriculum_pipeline.labeling.evolve import Evolution, evolve_prompt
from curriculum_pipeline.labeling.judge import label_with_labeler
from curriculum_pipeline.labeling.labels import Label, LabelSet
from curriculum_pipeline.labeling.limits import SearchSettings
from curriculum_pipeline.labeling.prompts import starting_prompt
from curriculum_pipeline_tests.labeling.scripted import MODEL, completion, documents, error, number

TRAIN, VALIDATION, TEST = documents(22), documents(11, start=110), documents(11, start=220)
GOOD = "Count carefully.\n  {Then} answer."


def pupil(body):
    """Right when told to count, and otherwise backwards."""
    score = number(body) % 11
    score = score if "Count carefully" in body["messages"][0]["content"] else 10 - score
    return completion({"score": score, "junk": score == 0})


def proposing(*prompts):
    waiting = list(prompts)
    return lambda body: completion({"prompt": waiting.pop(0) if len(waiting) > 1 else waiting[0]})


@pytest.fixture
def evolve(rubric, store, budget):
    def run(labeler, reflector, train=TRAIN, prices=None, **settings):
        scores = {doc_id: int(text.split()[-1][:-1]) % 11 for doc_id, text in train + VALIDATION + TEST}
        by_id = {doc_id: Label(score, float(score == 0), f"because {score}") for doc_id, score in scores.items()}
        small = Labeler(model=MODEL, urls=[labeler.url], backoff=0.01)
        large = Teacher(model=MODEL, urls=[reflector.url], **prices or {})
        search = SearchSettings(**{"rounds": 4, "minibatch": 4} | settings)
        return evolve_prompt(train, VALIDATION, TEST, LabelSet(rubric, "x", by_id), small, large, store, budget, search)

    return run


def test_gepa_improves_the_prompt_and_records_every_candidate(evolve, serve, tmp_path):
    reflector = serve(proposing("Guess.", GOOD))
    evolution = evolve(serve(pupil), reflector)
    assert evolution.prompt.startswith("Count carefully")
    assert (evolution.before["spearman"], evolution.after["spearman"]) == pytest.approx((-1, 1))
    assert (
        evolution.before["junk_recall"],
        evolution.after["junk_recall"],
        evolution.after["mean_absolute_error"],
    ) == (0, 1, 0)
    start, guess, good = evolution.candidates
    assert [(c.outcome, c.parent) for c in (start, guess, good)] == [("start", None), ("rejected", 0), ("accepted", 0)]
    assert guess.train_score < 1 and start.validation_score < good.validation_score == 1
    assert "Reason: because" in reflector.requests[0]["messages"][1]["content"]
    evolution.save(tmp_path / "prompt.json")
    assert Evolution.load(tmp_path / "prompt.json") == evolution


def test_the_labeler_sends_exactly_what_gepa_evaluated(evolve, serve, rubric, tmp_path, budget, store):
    during, later = serve(pupil), serve(pupil)
    prompt = evolve(during, serve(proposing(GOOD))).prompt
    with type(store)(tmp_path / "empty.sqlite") as empty:
        label_with_labeler(VALIDATION, rubric, prompt, Labeler(model=MODEL, urls=[later.url]), empty, budget)
    assert len(later.requests) == len(VALIDATION)
    assert all(body in during.requests for body in later.requests)


def test_gepa_sees_no_test_document_nor_a_copy_of_one(evolve, serve):
    labeler, reflector = serve(pupil), serve(proposing("Guess.", "Guess again.", GOOD))
    evolve(labeler, reflector, train=TRAIN[:4] + [(f"copy of {doc_id}", text) for doc_id, text in TEST])
    assert len(reflector.requests) >= 3
    assert not [text for _, text in TEST if text in json.dumps(reflector.requests)]
    tested = [n for n, body in enumerate(labeler.requests) if number(body) >= 220]
    assert tested == [*range(11), *range(len(labeler.requests) - 11, len(labeler.requests))]


def test_a_rerun_replays_from_the_store(evolve, serve):
    first = evolve(serve(pupil), serve(proposing("Guess.", GOOD)))
    idle = serve()
    assert evolve(idle, idle) == first
    assert not idle.keys


def test_no_rounds_keeps_the_starting_prompt(evolve, serve, rubric):
    reflector = serve()
    evolution = evolve(serve(pupil), reflector, rounds=0)
    assert evolution.prompt == starting_prompt(rubric) and evolution.before == evolution.after
    assert not reflector.keys


def test_a_long_prompt_is_sent_back_once_and_never_used(evolve, serve):
    labeler, long = serve(pupil), GOOD + " More." * 600
    evolution = evolve(labeler, serve(proposing(long)), rounds=1)
    assert [candidate.outcome for candidate in evolution.candidates] == ["start", "too long"]
    assert "More." not in json.dumps(labeler.requests)
    assert (
        evolve(labeler, serve(proposing(long, GOOD)), rounds=1, max_prompt_chars=2999).after["mean_absolute_error"] == 0
    )


def test_a_starting_prompt_over_the_cap_is_refused(evolve, serve):
    with pytest.raises(UserError, match="the cap is 100"):
        evolve(serve(), serve(), max_prompt_chars=100)


def test_a_labeler_that_never_parses_fails_before_reflection_is_paid_for(evolve, serve):
    reflector = serve(proposing(GOOD))
    with pytest.raises(UserError, match="11 malformed"):
        evolve(serve(lambda body: completion("Seven!")), reflector)
    assert not reflector.requests


def test_reflection_that_never_parses_is_a_failure(evolve, serve):
    with pytest.raises(UserError, match=r"no reflection gave a prompt \(4 malformed\)"):
        evolve(serve(pupil), serve(lambda body: completion("Try harder.")))


def test_the_cap_stops_reflection(evolve, serve, budget):
    reflector = serve(proposing("One.", "Two.", "Three."))
    budget.max_cost = 3.5
    with pytest.raises(OverBudget):
        evolve(serve(pupil), reflector, prices={"input_price": 0, "output_price": 100_000, "max_tokens": 20})
    assert len(reflector.requests) == 2 and budget.spent == pytest.approx(2)


def test_a_fault_during_the_search_is_not_taken_for_a_bad_prompt(evolve, serve):
    labeler = serve(lambda body: pupil(body) if number(body) > 100 else error(401))
    with pytest.raises(UserError, match="key is wrong"):
        evolve(labeler, serve(proposing(GOOD)))
