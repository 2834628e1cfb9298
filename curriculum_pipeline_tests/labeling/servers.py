"""Fixtures for any test that talks to a model."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from curriculum_pipeline_tests.labeling.scripted import Server, truthful
from curriculum_pipeline_tests.services import free_port


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Stop, and fail, a test that looks up another host; and hide the developer's own keys."""
    strangers = []
    look_up = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            strangers.append(host)
            raise OSError(f"{host} is not one of the tests' servers")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in ("OPENAI_API_KEY", "CURRICULUM_TEACHER_KEY", "CURRICULUM_LABELER_KEY"):
        monkeypatch.delenv(name, raising=False)
    yield
    assert not strangers


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda script=truthful, **options: stack.enter_context(Server(script, **options).running())


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """The address of a real llama-server, whose model is named smollm2."""
    folder = Path(os.environ.get("CURRICULUM_TEST_LLAMA") or Path.home() / ".cache/curriculum-pipeline/llama")
    program, model = folder / "env/bin/llama-server", folder / "smollm2.gguf"
    if not (program.exists() and model.exists()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs llama-server: run scripts/setup_llama.sh")
    port, log = free_port(), tmp_path_factory.mktemp("llama") / "log"
    flags = f"--alias smollm2 --host 127.0.0.1 --port {port} -t 1 -np 1 -c 8192 --jinja --offline --seed 0".split()
    # So small a model rambles until it is cut off, unless nudged towards the tokens `."` and `.",` that end a string.
    flags += ["--logit-bias", "1270+7", "--logit-bias", "14069+7"]
    with log.open("wb") as out, subprocess.Popen([program, "-m", model, *flags], stdout=out, stderr=out) as server:
        try:
            deadline = time.monotonic() + 60
            while True:
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
