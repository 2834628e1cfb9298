"""An OpenAI-compatible server on loopback that answers as a test tells it to."""

import asyncio
import inspect
import json
import re
import time
from contextlib import contextmanager

from aiohttp import web
from anyio.from_thread import start_blocking_portal

MODEL = "scripted"


def completion(content, finish="stop", logprobs=None, usage=(100, 10), **message):
    text = json.dumps(content) if isinstance(content, dict) else content
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
    if logprobs:
        choice["logprobs"] = {"content": logprobs}
    counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return web.json_response({"id": "1", "object": "chat.completion", "choices": [choice], "usage": counts})


def error(status, message="no", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return web.json_response({"error": {"message": message}}, status=status, headers=named)


def documents(count, start=0):
    return [(f"d{n}", f"Text number {n}.") for n in range(start, start + count)]


def number(body):
    return int(re.search(r"Text number (\d+)", body["messages"][-1]["content"])[1])


def kind(body):
    return body["response_format"]["json_schema"]["name"]


def truthful(body):
    """Document n scores n modulo 11, and is junk if that is 0."""
    score = number(body) % 11
    return completion({"reason": f"because {score}", "score": score, "junk": score == 0})


class Server:
    def __init__(self, script, key=None, delay=0, models=(MODEL,)):
        self.script, self.key, self.delay, self.models = script, key, delay, models
        self.requests, self.times, self.keys = [], [], set()
        self.open = self.most_open = 0
        self.on_check = lambda body: completion({"ok": True}, usage=(1, 0))

    async def list_models(self, request):
        if self.models is None:
            return error(404)
        return web.json_response({"data": [{"id": name} for name in self.models]})

    async def chat(self, request):
        body = await request.json()
        given = request.headers.get("Authorization", "")
        self.keys.add(given)
        if self.key and given != f"Bearer {self.key}":
            return error(401, f"Incorrect API key provided: {given}")
        if kind(body) == "check":
            return self.on_check(body)
        self.requests.append(body)
        self.times.append(time.monotonic())
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            await asyncio.sleep(self.delay)
            reply = self.script(body)
            return await reply if inspect.isawaitable(reply) else reply
        finally:
            self.open -= 1

    @contextmanager
    def running(self):
        async def start():
            app = web.Application()
            app.add_routes([web.get("/v1/models", self.list_models), web.post("/v1/chat/completions", self.chat)])
            runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            return runner

        with start_blocking_portal() as portal:
            runner = portal.call(start)
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
            self.stop = runner.cleanup
            try:
                yield self
            finally:
                if runner.sites:
                    portal.call(runner.cleanup)
