"""Single requests to OpenAI-compatible servers. LiteLLM spends too long on each to keep a GPU busy."""

import re
from collections import defaultdict
from typing import Any

import aiohttp
import orjson

from curriculum_pipeline.labeling.answers import Answer
from curriculum_pipeline.labeling.endpoint import Endpoint
from curriculum_pipeline.labeling.faults import Fault, Kind
from curriculum_pipeline.labeling.prompts import Request

CONNECT_SECONDS = 5
# Fields that a server may refuse by name, and that a label can do without.
OPTIONAL = re.compile("chat_template_kwargs|logprobs|temperature")


class Transport:
    """Lives inside one event loop. Every method raises `Fault` and never tries twice after one."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._refused: defaultdict[str | None, set[str]] = defaultdict(set)
        key = endpoint.key()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Content-Type": "application/json", **({"Authorization": f"Bearer {key}"} if key else {})},
        )

    async def close(self) -> None:
        await self._session.close()

    async def check_listed(self, url: str | None) -> None:
        await self._check_listed(url, self.endpoint.model)

    async def send(self, url: str | None, request: Request, timeout: float) -> Answer:
        body = {"model": self.endpoint.model, **request}
        while True:
            refused = self._refused[url]
            body = {name: value for name, value in body.items() if name.removeprefix("top_") not in refused}
            try:
                return read_completion(await self._call(f"{url}/chat/completions", orjson.dumps(body), timeout))
            except Fault as fault:
                named = set(OPTIONAL.findall(fault.detail)) & body.keys()
                if fault.kind is not Kind.REJECTED or not named:
                    raise
                refused |= named

    async def _check_listed(self, url: str | None, model: str) -> None:
        """llama.cpp answers to any name, so only its list shows that it serves another model."""
        try:
            listing = await self._call(f"{url}/models", None, CONNECT_SECONDS)
            served = [str(entry["id"]) for entry in listing["data"]]
        except Fault as fault:
            if fault.kind in (Kind.UNREACHABLE, Kind.TIMEOUT):
                raise
            return
        except (KeyError, TypeError):
            return
        if served and not {model, f"{model}:latest", f"models/{model}"} & set(served):
            raise Fault(Kind.MODEL, f"the server has {', '.join(served[:10])}")

    async def _call(self, url: str, body: bytes | None, timeout: float) -> Any:
        limits = aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_SECONDS)
        method = "GET" if body is None else "POST"
        try:
            async with self._session.request(method, url, data=body, timeout=limits, allow_redirects=False) as reply:
                content = await reply.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL) as error:
            raise Fault(Kind.UNREACHABLE, str(error)) from None
        except TimeoutError:
            raise Fault(Kind.TIMEOUT, f"{timeout:g} s") from None
        except aiohttp.ClientError as error:
            raise Fault(Kind.BROKEN, str(error)) from None
        if reply.status != 200:
            raise Fault.from_status(reply.status, content.decode(errors="replace"), reply.headers)
        try:
            return orjson.loads(content)
        except orjson.JSONDecodeError:
            raise Fault(Kind.BROKEN, "its reply is not JSON") from None


def read_completion(completion: Any) -> Answer:
    try:
        return Answer.from_completion(completion)
    except (AttributeError, KeyError, TypeError):
        raise Fault(Kind.BROKEN, f"its reply is not a chat completion: {completion}") from None
