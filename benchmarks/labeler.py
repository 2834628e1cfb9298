"""The labeler's client beside a threaded LiteLLM loop, against a local server with a fixed latency.

Both send the same requests, 256 at a time, and get replies of a real size: 20 alternatives for every token.
The client also checks the server, stores each answer and works out the expected score. Imports are not timed.
"""

import argparse
import asyncio
import multiprocessing
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orjson
from aiohttp import web

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.labeling import libraries
from curriculum_pipeline.labeling.budget import Budget
from curriculum_pipeline.labeling.endpoint import Labeler
from curriculum_pipeline.labeling.judge import Judge, label_with_labeler
from curriculum_pipeline.labeling.prompts import Document, starting_prompt
from curriculum_pipeline.labeling.store import AnswerStore

TOKENS = ['{"', "score", '":', " ", "7", ",", ' "', "junk", '":', " false", "}"]
OTHERS = [*"012345689", " true", *"abcdefghi"]


def reply() -> bytes:
    def entry(token: str, logprob: float) -> dict[str, object]:
        return {"token": token, "logprob": logprob, "bytes": list(token.encode())}

    others = [entry(token, -3.123456 - rank) for rank, token in enumerate(OTHERS)]
    content = [entry(token, -0.1) | {"top_logprobs": [entry(token, -0.1), *others]} for token in TOKENS]
    message = {"role": "assistant", "content": "".join(TOKENS)}
    choice = {"index": 0, "finish_reason": "stop", "message": message, "logprobs": {"content": content}}
    usage = {"prompt_tokens": 900, "completion_tokens": 11, "total_tokens": 911}
    return orjson.dumps({"id": "1", "object": "chat.completion", "choices": [choice], "usage": usage})


def serve(listener: socket.socket, latency: float) -> None:
    body = reply()

    async def chat(request: web.Request) -> web.Response:
        await asyncio.gather(request.read(), asyncio.sleep(latency))
        return web.Response(body=body, content_type="application/json")

    app = web.Application()
    app.router.add_post("/v1/chat/completions", chat)
    web.run_app(app, sock=listener, backlog=1024, print=None, access_log=None)


def time_client(judge: Judge, labeler: Labeler, documents: list[Document]) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        AnswerStore(Path(folder, "answers.sqlite")) as store,
        Budget(Path(folder, "spending.sqlite"), "benchmark", 0) as budget,
    ):
        started = time.perf_counter()
        labels = label_with_labeler(documents, judge.rubric, judge.prompt, labeler, store, budget)
        return len(labels.by_id) / (time.perf_counter() - started)


def time_loop(judge: Judge, labeler: Labeler, documents: list[Document]) -> float:
    litellm = libraries.load("litellm")

    def ask(document: Document) -> int:
        request = judge.request(document[1])
        response = litellm.completion(model=f"hosted_vllm/{labeler.model}", api_base=labeler.urls[0], **request)
        return orjson.loads(response.choices[0].message.content)["score"]

    ask(documents[0])
    started = time.perf_counter()
    with ThreadPoolExecutor(labeler.in_flight) as threads:
        return len(list(threads.map(ask, documents))) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.25, help="seconds")
    parser.add_argument("--documents", type=int, default=20_480)
    parser.add_argument("--loop-documents", type=int, default=2_560)
    options = parser.parse_args()

    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    multiprocessing.Process(target=serve, args=(listener, options.latency), daemon=True).start()
    rubric, labeler = Rubric.load(), Labeler(urls=(f"http://127.0.0.1:{listener.getsockname()[1]}/v1",))
    judge = Judge(labeler, rubric, starting_prompt(rubric))
    documents = [(str(n), f"Page {n}. " + "Some words to be judged. " * 120) for n in range(options.documents)]

    ideal = labeler.in_flight / options.latency
    client = time_client(judge, labeler, documents)
    loop = time_loop(judge, labeler, documents[: options.loop_documents])
    for name, rate in [("ideal", ideal), ("labeler client", client), ("threaded LiteLLM", loop)]:
        print(f"{name:18}{rate:7,.0f} documents/s {rate / ideal:5.0%} of ideal {rate / loop:5.1f} times the loop")


if __name__ == "__main__":
    main()
