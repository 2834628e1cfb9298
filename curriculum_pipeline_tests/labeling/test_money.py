import signal
import sqlite3
import subprocess
import sys
import time

import pytest

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.budget import Budget, OverBudget
from curriculum_pipeline.labeling.endpoint import Labeler, Teacher
from curriculum_pipeline.labeling.estimate import (
    estimate_labeler,
    estimate_reflection,
    estimate_teacher,
)
from curriculum_pipeline.labeling.judge import label_with_teacher
from curriculum_pipeline.labeling.limits import DEFAULT_MAX_COST, SearchSettings
from curriculum_pipeline.labeling.prices import price_of
from curriculum_pipeline.labeling.store import AnswerStore
from curriculum_pipeline_tests.labeling.scripted import MODEL, completion, documents, error, number, truthful
from curriculum_pipeline_tests.services import wait_until

# A scripted reply writes 10 tokens, and so costs $1; a request could cost $2.
PAID = {"input_price": 0, "output_price": 100_000, "max_tokens": 20}
WORKER = """
import signal, sys
from pathlib import Path
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.labeling.budget import Budget
from curriculum_pipeline.labeling.endpoint import Labeler
from curriculum_pipeline.labeling.judge import label_with_labeler
from curriculum_pipeline.labeling.store import AnswerStore

signal.signal(signal.SIGINT, signal.default_int_handler)
folder, url, first, cap = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), float(sys.argv[4])
labeler = Labeler(model="scripted", urls=[url], in_flight=4, input_price=0, output_price=100_000, max_tokens=20)
texts = [(str(n), f"Text number {n}.") for n in range(first, first + 60)]
store, budget = AnswerStore(folder / "answers.sqlite"), Budget(folder / "spending.sqlite", "run", cap)
label_with_labeler(texts, Rubric.load(), "Judge.", labeler, store, budget)
"""


def worker(folder, url, first, cap):
    return subprocess.Popen([sys.executable, "-c", WORKER, folder, url, str(first), str(cap)], stderr=subprocess.PIPE)


def test_a_rerun_pays_nothing_and_needs_no_server(label, serve, budget):
    first = label(documents(5), serve().url, **PAID)
    other = serve()
    assert label(documents(5), other.url, **PAID) == first
    assert budget.spent == pytest.approx(5) and not other.keys


def test_another_model_or_text_is_asked_afresh(label, serve):
    server = serve(models=[MODEL, "second"])
    label(documents(2), server.url)
    label(documents(2), server.url, model="second")
    label([("d0", "Text number 0, edited.")], server.url)
    assert len(server.requests) == 5


def test_copies_of_a_text_are_paid_for_once(label, serve):
    server = serve(delay=0.05)
    assert len(label([(str(n), "Text number 3.") for n in range(9)], server.url).by_id) == 9
    assert len(server.requests) == 1


def test_a_paid_refusal_is_asked_again_only_on_request(label, serve):
    server = serve(lambda body: truthful(body) if number(body) else completion(None, refusal="No."))
    for options, asked in [({}, 2), ({}, 2), ({"retry_unusable": True}, 3)]:
        label(documents(2), server.url, max_failed=0.5, **PAID, **options)
        assert len(server.requests) == asked


def test_mending_ones_own_server_mends_the_labels(label, serve):
    with pytest.raises(UserError):
        label(documents(2), serve(lambda body: completion("<think>", "length")).url)
    assert len(label(documents(2), serve().url).by_id) == 2


def test_the_cap_counts_requests_in_flight_and_a_higher_one_resumes(label, serve, budget):
    server = serve(delay=0.05)
    budget.max_cost = 10.5
    with pytest.raises(OverBudget, match=r"\$9.0000 of \$10.5"):
        label(documents(30), server.url, **PAID)
    assert len(server.requests) == 9 and server.most_open <= 5
    budget.max_cost = 40
    assert len(label(documents(30), server.url, **PAID).by_id) == len(server.requests) == 30


def test_a_refused_request_is_refunded(label, serve, budget):
    server = serve(lambda body: error(500) if len(server.requests) < 3 else truthful(body))
    label(documents(1), server.url, **PAID)
    assert budget.spent == pytest.approx(1)


def test_processes_share_one_cap_and_one_store(serve, tmp_path):
    server = serve(delay=0.05)
    for process in [worker(tmp_path, server.url, first, 50.5) for first in (0, 100, 200)]:
        assert b"OverBudget" in process.communicate()[1]
    assert len(server.requests) == 49
    assert sqlite3.connect(tmp_path / "answers.sqlite").execute("SELECT count(*) FROM answers").fetchone() == (49,)


def test_a_killed_run_loses_only_the_requests_in_flight(serve, tmp_path):
    server = serve(delay=0.05)
    with worker(tmp_path, server.url, 0, 1000) as process:
        while len(server.requests) < 20 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert len(server.requests) < 60
    assert worker(tmp_path, server.url, 0, 1000).communicate()[1] == b""
    assert 60 <= len(server.requests) <= 64
    with Budget(tmp_path / "spending.sqlite", "run", 1000) as budget:
        assert budget.spent >= len(server.requests) - 1e-6


def test_ctrl_c_ends_a_run_at_once(serve, tmp_path):
    server = serve(delay=60)
    with worker(tmp_path, server.url, 0, 1000) as process:
        wait_until(lambda: len(server.requests) >= 4 or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=10)[1].endswith(b"KeyboardInterrupt\n")


def test_a_damaged_or_newer_store_is_refused(tmp_path):
    (tmp_path / "damaged").write_text("not a database" * 100)
    with pytest.raises(UserError, match=r"damaged.*move it away"):
        AnswerStore(tmp_path / "damaged")
    sqlite3.connect(tmp_path / "newer").execute("PRAGMA user_version=2")
    with pytest.raises(UserError, match="has format 2"):
        AnswerStore(tmp_path / "newer")


def test_a_hosted_model_without_a_price_is_refused():
    with pytest.raises(UserError, match="no listed price"):
        price_of(Teacher(model="openai/gpt-unheard-of"))


def test_the_default_run_fits_the_default_cap(rubric, store):
    sample, settings = [(str(n), f"{n} " + "word " * 900) for n in range(3000)], SearchSettings()
    teacher = estimate_teacher(sample, rubric, Teacher(), store)
    reflection = estimate_reflection(rubric, Teacher(), settings)
    assert 0 < reflection.dollars < teacher.dollars < DEFAULT_MAX_COST / 2
    assert str(estimate_labeler(200_000, 500, rubric, Labeler(), settings)).endswith("taken to be free")


def test_the_estimate_leaves_out_stored_answers(rubric, serve, store, budget):
    teacher = Teacher(model=MODEL, urls=[serve().url], **PAID)
    label_with_teacher(documents(4), rubric, teacher, store, budget)
    assert str(estimate_teacher(documents(10), rubric, teacher, store)).endswith("6 requests to scripted, about $12.00")
