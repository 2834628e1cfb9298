import asyncio
import logging
import time
import traceback
from collections import Counter
from email.utils import formatdate

import pytest
from aiohttp import web

from curriculum_pipeline.config import validated
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.client import check_endpoint
from curriculum_pipeline.labeling.endpoint import Labeler, Teacher
from curriculum_pipeline.labeling.judge import label_with_teacher
from curriculum_pipeline_tests.labeling.scripted import MODEL, completion, documents, error, number, truthful
from curriculum_pipeline_tests.services import free_port


def at_first(*faults):
    """A script that plays these replies, then tells the truth."""
    waiting = list(faults)
    return lambda body: waiting.pop(0)() if waiting else truthful(body)


def test_a_wrong_key_is_named_and_never_shown(role, label, serve, monkeypatch, caplog, capfd):
    secret = "open-sesame-1234"
    monkeypatch.setenv(role().key_variable, secret)
    caplog.set_level(logging.INFO)
    with pytest.raises(UserError, match=f"key is wrong.*\\[key\\].*{role().key_variable}") as raised:
        label(documents(5), serve(key="another").url)
    assert raised.value.__context__ is None
    assert secret not in "".join([*traceback.format_exception(raised.value), caplog.text, *capfd.readouterr()])


def test_the_right_key_is_sent_and_not_stored(role, label, serve, monkeypatch, tmp_path):
    monkeypatch.setenv(role().key_variable, "open-sesame-1234\n")
    label(documents(3), serve(key="open-sesame-1234").url).save(tmp_path / "labels.jsonl")
    assert not [path for path in tmp_path.iterdir() if b"sesame" in path.read_bytes()]


def test_a_providers_key_is_not_sent_to_another_server(label, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone")
    server = serve()
    label(documents(1), server.url)
    assert "for-openai" not in str(server.keys)


def test_a_password_in_an_address_is_refused_without_repeating_it():
    with pytest.raises(UserError, match="cannot hold a password") as raised:
        validated(Labeler, {"urls": ["http://me:sesame@127.0.0.1/v1"]}, "flags")
    assert "sesame" not in f"{raised.value} {raised.value.__cause__}"


def test_a_hosted_teacher_without_a_key_fails_before_any_request(store, budget):
    with pytest.raises(UserError, match=r"key is missing\. Set OPENAI_API_KEY"):
        check_endpoint(Teacher(), store, budget)


def test_a_model_that_the_server_does_not_list_is_unknown(label, serve):
    with pytest.raises(UserError, match=r"model is unknown \(the server has other\)"):
        label(documents(1), serve(models=["other"]).url)


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (404, "The model `scripted` does not exist.", "model is unknown"),
        (404, "Not Found", "not a chat API"),
        (429, "You exceeded your current quota", "no credit"),
        (400, "response_format is not supported", "rejected a request"),
        (500, "out of memory", "server failed.*out of memory"),
    ],
)
def test_the_check_says_what_is_wrong(label, serve, status, message, cause):
    server = serve(models=None)
    server.on_check = lambda body: error(status, message)
    with pytest.raises(UserError, match=cause):
        label(documents(3), server.url)
    assert not server.requests


def test_an_unreachable_server_fails_at_once(label, serve):
    alive, dead = serve().url, f"http://127.0.0.1:{free_port()}/v1"
    label(documents(1, start=9), alive)
    started = time.monotonic()
    with pytest.raises(UserError, match=f"{dead}: the server is unreachable"):
        label(documents(3), alive, dead, backoff=10)
    assert time.monotonic() - started < 5


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_every_request(label, serve, as_date):
    def busy():
        return error(429, Retry_After=formatdate(time.time() + 2, usegmt=True) if as_date else "1")

    server = serve(at_first(busy))
    assert len(label(documents(2), server.url, in_flight=1, attempts=1, max_failed=0.5).by_id) == 1
    assert [number(body) for body in server.requests] == [0, 1]
    assert server.times[1] - server.times[0] >= 0.95


def test_waits_double_after_each_fault(label, serve):
    server = serve(at_first(lambda: error(500), lambda: error(429), lambda: error(502)))
    assert label(documents(1, start=4), server.url, backoff=0.1).by_id["d4"].score == 4
    assert len(server.times) == 4
    assert all(server.times[n + 1] - server.times[n] >= 0.1 * 2**n for n in range(3))


def test_a_time_out_and_a_garbled_reply_are_tried_again(label, serve):
    server = serve(at_first(lambda: asyncio.sleep(5), lambda: web.Response(text="<html>")))
    assert label(documents(1, start=4), server.url, timeout=0.5).by_id["d4"].score == 4
    assert len(server.requests) == 3


def test_a_server_that_dies_stops_the_run_and_loses_nothing(label, serve):
    async def dying(body):
        if number(body) < 3:
            return truthful(body)
        await server.stop()

    server = serve(dying)
    with pytest.raises(UserError, match="unreachable"):
        label(documents(6), server.url, in_flight=1, attempts=5, timeout=2)
    second = serve()
    assert len(label(documents(6), second.url).by_id) == 6
    assert sorted(map(number, second.requests)) == [3, 4, 5]


BAD = [
    ("refused", lambda: completion(None, refusal="I cannot help with that.")),
    ("refused", lambda: completion("", "content_filter")),
    ("empty", lambda: completion(" ")),
    ("cut off", lambda: completion({"reason": "", "score": 1, "junk": False}, "length")),
    ("out of range", lambda: completion({"reason": "", "score": 11, "junk": False})),
    ("out of range", lambda: completion({"reason": "", "score": -1, "junk": False})),
    ("malformed", lambda: completion("I would say 7.")),
    ("malformed", lambda: completion({"reason": "", "score": True, "junk": False})),
    ("malformed", lambda: completion({"reason": "", "score": 7})),
    ("malformed", lambda: completion({"reason": "", "score": 7, "junk": "false"})),
    ("rejected by the server", lambda: error(400, "too long for the context")),
    ("unanswered", lambda: error(500)),
]


def test_a_bad_reply_is_counted_and_never_scored(label, serve):
    server = serve(lambda body: BAD[number(body)][1]() if number(body) < len(BAD) else truthful(body))
    labels = label(documents(30), server.url, max_failed=0.5, attempts=2)
    assert labels.unlabelled == {f"d{n}": cause for n, (cause, _) in enumerate(BAD)}
    assert list(labels.by_id) == [f"d{n}" for n in range(len(BAD), 30)]


def test_too_many_bad_replies_fail(label, serve):
    server = serve(lambda body: completion("") if number(body) < 3 else truthful(body))
    assert len(label(documents(60), server.url).unlabelled) == 3
    with pytest.raises(UserError, match=r"too many replies gave no label.*\(3 empty\)"):
        label(documents(59), server.url)


def test_a_hopeless_run_is_given_up_early(label, serve):
    server = serve(lambda body: completion("Let me think", "length"))
    with pytest.raises(UserError, match=r"cut off.*thinking off"):
        label(documents(5000), server.url, in_flight=4)
    assert len(server.requests) < 30


def test_a_failing_server_leaves_the_work_to_the_others(label, serve):
    good, bad = serve(), serve(lambda body: error(500))
    assert len(label(documents(40), bad.url, good.url, attempts=2).by_id) == 40
    assert bad.requests and max(Counter(map(number, bad.requests)).values()) == 1


@pytest.mark.parametrize("suffix", ["", "/", "/v1/", "/v1/chat/completions"])
def test_an_address_may_be_given_in_any_usual_form(serve, store, budget, suffix):
    server = serve()
    check_endpoint(Labeler(model=MODEL, urls=[server.url.removesuffix("/v1") + suffix]), store, budget)
    assert server.keys


def test_openais_own_client_meets_faults_in_the_same_way(rubric, serve, store, budget, monkeypatch):
    def teach(url):
        teacher = Teacher(urls=[url], in_flight=1, attempts=2, backoff=0.01, max_failed=0.7)
        return label_with_teacher(documents(3), rubric, teacher, store, budget)

    faults = at_first(lambda: error(429, Retry_After="1"), lambda: error(500), lambda: completion(None, refusal="No."))
    server = serve(faults, key="open-sesame-1234", models=None)
    monkeypatch.setenv("OPENAI_API_KEY", "not-the-right-one")
    with pytest.raises(UserError, match=r"key is wrong.*Bearer \[key\]"):
        teach(server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "open-sesame-1234")
    assert teach(server.url).unlabelled == {"d0": "unanswered", "d1": "refused"}
    assert len(server.times) == 4 and server.times[1] - server.times[0] >= 0.95
