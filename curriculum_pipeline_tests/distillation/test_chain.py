"""The whole chain, through the command line, against scripted servers."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

import curriculum_pipeline
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.distillation.sample import PARTS, SPLITS
from curriculum_pipeline_tests.distillation.world import (
    SMALL,
    folder,
    numbers,
    pupil,
    served,
    teacher,
    truth,
    write_corpus,
)
from curriculum_pipeline_tests.labeling.scripted import MODEL, completion, kind, number
from curriculum_pipeline_tests.services import free_port

DISTILL = f"distill corpus --out model {SMALL}"
PAID = "--teacher-option input_price=0 --teacher-option output_price=1000 --teacher-option max_tokens=20"
KEY = "a-key-that-must-stay-secret"


def card(path="model"):
    return Classifier.load(Path(path)).card


def files_with(text):
    return [path for path in Path().rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_five_hops_make_the_classifier_that_build_uses_and_a_rerun_pays_nothing(cli, serve, monkeypatch):
    monkeypatch.setenv("CURRICULUM_TEACHER_KEY", KEY)
    large, small = serve(teacher, key=KEY), serve(pupil)
    command = f"{DISTILL} {served('teacher', large)} {served('labeler', small)} {PAID}"
    printed = cli(command)
    assert printed.index("Estimated cost: $1.14") < printed.index("teacher_labels: 55 labels")
    hops = card()["distillation"]["agreement"]
    before, after, classifier = (figures["spearman"] for figures in hops.values())
    assert (before, after) == pytest.approx((-1, 1)) and classifier > 0.8
    assert all(sum(map(sum, figures["confusion"]["score"])) == 11 for figures in hops.values())
    assert card()["data"]["documents"] == 33 + 60
    assert set(numbers(*PARTS)) <= set(map(number, small.requests))
    assert not files_with(KEY)

    first = Path("model").read_bytes()
    large.keys.clear()
    small.keys.clear()
    assert "Estimated" not in cli(command)
    assert not large.keys and not small.keys
    # Another model's hops are all made afresh, from the stored answers.
    asked = len(large.requests), len(small.requests)
    cli(command.replace("--out model", "--out again"))
    assert Path("again").read_bytes() == first and asked == (len(large.requests), len(small.requests))

    Path("again").unlink()
    assert "Scored by the distilled classifier again" in cli("build corpus --out shards")
    assert "Scored by the bundled classifier" in cli("score corpus --out bundled.jsonl --model bundled")
    cli("score corpus --out pinned.jsonl")
    cli("score corpus --out named.jsonl --model model")
    assert Path("bundled.jsonl").read_text() != Path("pinned.jsonl").read_text() == Path("named.jsonl").read_text()


def test_the_cap_holds_across_reruns_and_nothing_is_paid_for_twice(cli, serve):
    large = serve(teacher)
    command = f"{DISTILL} --no-labeler --until teacher_labels {served('teacher', large)} {PAID}"
    for _ in range(2):
        printed = cli(f"{command} --max-cost 0.3", status=1)
        assert "over the cap" in printed and "Stopped at the cost cap" in printed
        assert 20 < len(large.requests) <= 30  # A cent each.
    write_corpus("corpus/new.jsonl", range(1000, 1100))
    assert "so far: $0.55" in cli(f"{command} --max-cost 1")
    assert len(large.requests) == 55 and max(numbers(*SPLITS)) < 1000
    assert "It replaces the last one" in cli(f"{command} --new-sample --until sample")


def test_reflection_counts_towards_the_same_cap(cli, serve):
    large = serve(teacher)
    command = f"{DISTILL} {served('teacher', large)} {served('labeler', serve(pupil))} {PAID} --max-cost 0.565"
    cli(f"{command.replace('0.565', '1')} --until teacher_labels")
    assert "Stopped at the cost cap" in cli(command, status=1)
    assert "reflection" not in map(kind, large.requests)


def test_nothing_is_paid_for_until_the_labeler_is_known_to_work(cli, serve):
    large = serve(teacher)
    command = f"{DISTILL} {served('teacher', large)} --labeler-url http://127.0.0.1:{free_port()}/v1"
    assert "teacher: 55 requests" in cli(f"{command} --until sample")
    assert "unreachable" in cli(command, status=1)
    assert not large.keys


def test_a_wrong_key_is_named_and_no_run_records_it(cli, serve, monkeypatch):
    monkeypatch.setenv("CURRICULUM_TEACHER_KEY", KEY)
    printed = cli(f"{DISTILL} --no-labeler {served('teacher', serve(key='another'))}", status=1)
    assert "the key is wrong" in printed and KEY not in printed
    assert files_with("the key is wrong") and not files_with(KEY)


def test_corrections_win_survive_a_new_teacher_and_reach_the_classifier(cli, serve):
    large = serve(teacher, models=(MODEL, "other"))
    command = f"{DISTILL} --no-labeler {served('teacher', large)}"
    cli(f"{command} --until teacher_labels")
    cli("labels export model sheet.csv")
    rows = list(csv.DictReader(Path("sheet.csv").read_text("utf-8-sig").splitlines()))
    train = {f"doc:{doc_id}" for doc_id, _ in folder().sample().documents("train")}
    nines = [row for row in rows if row["learnability"] == "9" and row["id"] in train]
    for row in nines:
        row["learnability"] = "8"
    with Path("sheet.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    assert "may hold corrections" in cli("labels export model sheet.csv", status=1)
    assert f"imported: {len(nines)}." in cli("labels import model sheet.csv")

    cli(f"{command} --teacher other")
    assert card()["distillation"]["corrected"] == len(nines) > 0 and "9" not in card()["data"]["scores"]
    assert card()["data"]["documents"] == 33 and list(card()["distillation"]["agreement"]) == ["classifier"]
    write_corpus("corpus/new.jsonl", range(1000, 1100))
    assert "It replaces the last one" in cli(f"{command} --until sample")


def test_a_worse_classifier_replaces_nothing_unless_forced(cli, serve):
    write_corpus("labels.jsonl", range(1000, 1055), truth)
    command = f"{DISTILL} --teacher-labels labels.jsonl"
    cli(f"{command} --no-labeler")
    good = Path("model").read_bytes()

    small = serve(pupil)
    backwards = f"{command} {served('labeler', small)} --no-gepa --labeler-documents 140"
    assert "is worse than the one in use (model)" in cli(backwards, status=1)
    assert Path("model").read_bytes() == good
    assert len(small.requests) == 11 + 140 and len({body["messages"][0]["content"] for body in small.requests}) == 1
    assert "Try it with --model other" in cli(backwards.replace("--out model", "--out other"), status=1)
    assert card("other")["distillation"]["agreement"]["labeler, starting prompt"]["spearman"] == pytest.approx(-1)
    assert curriculum_pipeline.score("corpus", "scores.jsonl").model.path.read_bytes() == good

    cli(f"{backwards} --force")
    assert curriculum_pipeline.score("corpus", "scores.jsonl").model.path.read_bytes() == Path("other").read_bytes()


def test_the_bundled_classifier_is_a_rival_only_for_its_own_rubric(cli):
    curriculum_pipeline.score("sample:", "scores.jsonl")
    texts = (Path(curriculum_pipeline.__file__).parent / "sample" / "corpus.jsonl").read_text().splitlines()
    scores = Path("scores.jsonl").read_text().splitlines()
    lines = [json.loads(a) | {"label": json.loads(b)["score"] / 2} for a, b in zip(texts[:60], scores, strict=False)]
    Path("labels.jsonl").write_text("\n".join(map(json.dumps, lines)))
    command = "distill corpus --no-labeler --teacher-labels labels.jsonl"
    assert "worse than the one in use (bundled)" in cli(f"{command} --out model", status=1)
    assert "No other classifier is in use" in cli(f"{command} --out edu --rubric educational_value")
    assert "Mean educational_value" in cli("build corpus --out shards")


def test_a_given_prompt_is_sent_and_failures_stay_unlabelled(cli, serve):
    write_corpus("labels.jsonl", range(1000, 1055), truth)
    Path("prompt.txt").write_text("Count carefully, please.")
    small = serve(lambda body: completion("") if number(body) == 7 else pupil(body))
    printed = cli(
        f"{DISTILL} --teacher-labels labels.jsonl {served('labeler', small)} --no-gepa --prompt prompt.txt "
        "--labeler-documents 150 --holdout 0 --until labeler_labels"
    )
    assert "149 labels from scripted; unlabelled: 1 empty" in printed and not Path("model").exists()
    assert all(body["messages"][0]["content"].startswith("Count carefully, please.") for body in small.requests)


def test_supplied_labeler_labels_never_include_the_documents_that_judge(cli):
    write_corpus("labels.jsonl", range(55), truth)
    write_corpus("many.jsonl", range(100), truth)
    distilled = curriculum_pipeline.distill(
        "corpus", "model", teacher_labels="labels.jsonl", labeler_labels="many.jsonl", progress=False
    )
    assert distilled.classifier.card["data"]["documents"] == 100 - 2 * 11 and distilled.verdict.passed
    assert sorted(numbers(*SPLITS)) == list(range(55))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--teacher-labels missing.jsonl", "missing.jsonl: no such file"),
        ("--prompt missing.txt", "missing.txt: cannot read it"),
        ("--sample corpus/a.jsonl", "not a sample"),
        ("--out corpus/a.jsonl", "is not a model"),
        ("--out corpus/a.jsonl/model", "cannot write in"),
        ("--teacher-documents 4", "Give more text"),
        ("--max-prompt-chars 10", "raise --max-prompt-chars"),
        ("--labeler-option in_flight=0", "`in_flight`"),
        (f"--teacher-option api_key={KEY}", "Keys go in the environment"),
        (f"--labeler-url http://me:{KEY}@127.0.0.1/v1", "cannot hold a password"),
    ],
)
def test_a_fault_is_named_before_any_request(cli, serve, flags, message):
    server = serve()
    printed = cli(f"{DISTILL} {served('teacher', server)} {served('labeler', server)} {flags}", status=1)
    assert message in printed and KEY not in printed and not server.keys


def test_a_build_imports_nothing_that_talks_to_a_model():
    script = (
        "import sys; from curriculum_pipeline.cli.main import main; "
        "assert main('build corpus --out shards --workers 1'.split()) == 0; print(*sys.modules, file=sys.stderr)"
    )
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert "dagster" in modules
    assert not {"litellm", "dspy", "aiohttp", "curriculum_pipeline.distillation.chain"} & set(modules)
