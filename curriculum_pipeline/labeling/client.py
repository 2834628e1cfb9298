"""Asking a model: the store first, then the budget, then a server, again if need be."""

import asyncio
import gc
import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.answers import Answer, Failure
from curriculum_pipeline.labeling.budget import Budget, Hold
from curriculum_pipeline.labeling.endpoint import Endpoint, Labeler
from curriculum_pipeline.labeling.faults import Fault, Kind
from curriculum_pipeline.labeling.prices import price_of
from curriculum_pipeline.labeling.prompts import Request, json_request
from curriculum_pipeline.labeling.providers import ProviderTransport
from curriculum_pipeline.labeling.servers import Server, choose
from curriculum_pipeline.labeling.store import AnswerStore, answer_key
from curriculum_pipeline.labeling.transport import Transport

T = TypeVar("T")
Reader = Callable[[Answer], T | Failure]

PROBE = json_request("check", "Answer in JSON.", "Is this working?", {"ok": {"type": "boolean"}}, max_tokens=16)
PROBE_SECONDS = 15
POLL_SECONDS = 0.05
# Requests that start together come back together, and each then waits while the whole wave is read.
RAMP_SECONDS = 0.001
LONGEST_BACKOFF = 60
LONGEST_RETRY_AFTER = 900
PASSING = (Kind.UNREACHABLE, Kind.TIMEOUT, Kind.BUSY, Kind.BROKEN)


def stored(store: AnswerStore, endpoint: Endpoint, key: str, read: Reader[T]) -> T | Failure | None:
    """A stored reply that is of no use stands only if it was paid for: the user may have mended their own server."""
    answer = store.get(key)
    result = None if answer is None else read(answer)
    if isinstance(result, Failure) and (endpoint.retry_unusable or price_of(endpoint).free):
        return None
    return result


class Client:
    """Made by `connect`. Its public methods block, and any thread may call them."""

    def __init__(self, endpoint: Endpoint, store: AnswerStore, budget: Budget, portal: BlockingPortal) -> None:
        self.endpoint = endpoint
        self.last_fault: UserError | None = None
        self._store, self._budget, self._portal = store, budget, portal
        self._price = price_of(endpoint)
        self._servers = [Server(url) for url in endpoint.urls] or [Server(None)]
        self._pending: dict[str, asyncio.Task[Answer | Failure]] = {}
        self._ramp = (RAMP_SECONDS * n for n in range(endpoint.in_flight * len(self._servers)))
        self._opened: Transport | None = None
        self._checked: asyncio.Task[None] | None = None
        self._stopped: UserError | None = None

    def check(self) -> None:
        self._portal.call(self._check_once)

    def ask(self, request: Request, read: Reader[T]) -> T | Failure:
        async def one() -> T | Failure:
            return await self._ask(request, read)

        return self._portal.call(one)

    def ask_all(self, requests: Iterable[Request], read: Reader[T], take: Callable[[int, T | Failure], None]) -> None:
        """Hand each result to `take` with its request's number. After an error, replies in flight are still stored."""
        numbered = enumerate(requests)

        async def work() -> None:
            try:
                for number, request in numbered:
                    take(number, await self._ask(request, read))
                    if self._stopped:
                        return
            except UserError as error:
                self._stopped = self._stopped or error

        async def work_together() -> None:
            await asyncio.gather(*(work() for _ in range(self.endpoint.in_flight * len(self._servers))))

        # Each full collection would walk every imported library, and stall all requests for a tenth of a second.
        gc.freeze()
        try:
            self._portal.call(work_together)
        finally:
            gc.unfreeze()
        if self._stopped:
            raise self._stopped

    def close(self) -> None:
        # Set here, so that no request is retried even if a second interrupt cuts the rest short.
        self._stopped = self._stopped or UserError("Interrupted.")

        async def finish() -> None:
            for task in self._pending.values():
                task.cancel()
            await asyncio.gather(*self._pending.values(), return_exceptions=True)
            if self._opened:
                await self._opened.close()

        self._portal.call(finish)

    @property
    def _transport(self) -> Transport:
        if self._opened is None:
            self._opened = (Transport if isinstance(self.endpoint, Labeler) else ProviderTransport)(self.endpoint)
        return self._opened

    async def _ask(self, request: Request, read: Reader[T]) -> T | Failure:
        key = answer_key(self.endpoint.model, request)
        if (result := stored(self._store, self.endpoint, key, read)) is not None:
            return result
        # Copies of a text share one request.
        if key not in self._pending:
            self._pending[key] = asyncio.create_task(self._fetch(key, request))
        try:
            answer = await self._pending[key]
        finally:
            self._pending.pop(key, None)
        return answer if isinstance(answer, Failure) else read(answer)

    async def _fetch(self, key: str, request: Request) -> Answer | Failure:
        await self._check_once()
        await self._wait(next(self._ramp, 0))
        failed: Counter[Server] = Counter()
        while True:
            while not (server := choose(self._servers, self.endpoint.in_flight, failed)):
                await self._wait(POLL_SECONDS)
            outcome = await self._send(server, request, self.endpoint.timeout)
            if isinstance(outcome, Answer):
                self._store.put(key, outcome)
                return outcome
            failed[server] += 1
            self.last_fault = outcome.explain(self.endpoint, server.url)
            if outcome.kind is Kind.REJECTED:
                return Failure.REJECTED
            if outcome.kind not in PASSING or (outcome.retry_after or 0) > LONGEST_RETRY_AFTER:
                raise self.last_fault
            wait = min(LONGEST_BACKOFF, self.endpoint.backoff * 2 ** (failed.total() - 1)) * random.uniform(1, 1.5)
            if outcome.retry_after is not None:
                server.pause(outcome.retry_after)
            elif outcome.kind in (Kind.UNREACHABLE, Kind.BUSY):
                server.pause(wait)
            if failed.total() >= self.endpoint.attempts:
                if outcome.kind is Kind.UNREACHABLE:
                    raise self.last_fault
                return Failure.UNANSWERED
            await self._wait(wait)

    async def _wait(self, seconds: float) -> None:
        """Sleep, unless the run is stopped meanwhile."""
        until = time.monotonic() + seconds
        while not self._stopped and (left := until - time.monotonic()) > 0:
            await asyncio.sleep(min(left, POLL_SECONDS))
        if self._stopped:
            raise self._stopped

    async def _send(self, server: Server, request: Request, timeout: float) -> Answer | Fault:
        """A fault is returned, so that no error raised from it carries the server's words as its context."""
        transport = self._transport
        server.open_requests += 1
        hold, cost = None, None
        try:
            hold = await self._hold(request, timeout)
            answer = await transport.send(server.url, request, timeout)
            cost = self._price.of(*answer.usage) if answer.usage else None
            return answer
        except Fault as fault:
            # A request that timed out may have been served, and billed.
            cost = None if fault.kind is Kind.TIMEOUT else 0
            return fault
        finally:
            server.open_requests -= 1
            if hold:
                self._budget.settle(hold, hold.dollars if cost is None else cost)

    async def _hold(self, request: Request, timeout: float) -> Hold | None:
        await self._wait(0)
        if self._price.free:
            return None
        while not (hold := self._budget.hold(self._price.at_most(request), timeout)):
            await self._wait(POLL_SECONDS)
        return hold

    async def _check_once(self) -> None:
        """Put off until a request misses the store, so that a finished run needs no server."""
        self._checked = self._checked or asyncio.create_task(self._check_all())
        await self._checked

    async def _check_all(self) -> None:
        for error in await asyncio.gather(*map(self._check, self._servers)):
            if error:
                raise error

    async def _check(self, server: Server) -> UserError | None:
        try:
            await self._transport.check_listed(server.url)
        except Fault as fault:
            return fault.explain(self.endpoint, server.url)
        outcome = await self._send(server, PROBE, PROBE_SECONDS)
        if isinstance(outcome, Fault) and outcome.kind is Kind.BROKEN:
            await asyncio.sleep(min(2, self.endpoint.backoff))
            outcome = await self._send(server, PROBE, PROBE_SECONDS)
        if isinstance(outcome, Answer):
            return None
        if outcome.kind is Kind.BUSY and (outcome.retry_after or 0) <= LONGEST_RETRY_AFTER:
            server.pause(outcome.retry_after or self.endpoint.backoff)
            return None
        # A reasoning model that runs out of the probe's few tokens has still accepted the key and the name.
        if outcome.kind is Kind.REJECTED and "output limit was reached" in outcome.detail:
            return None
        return outcome.explain(self.endpoint, server.url)


@contextmanager
def connect(endpoint: Endpoint, store: AnswerStore, budget: Budget) -> Iterator[Client]:
    """The event loop has a thread of its own, so a caller may be in another loop, or be one of GEPA's threads."""
    with start_blocking_portal() as portal:
        client = Client(endpoint, store, budget, portal)
        try:
            yield client
        finally:
            client.close()


def check_endpoint(endpoint: Endpoint, store: AnswerStore, budget: Budget) -> None:
    """Say within seconds if the key, the model or the server is wrong. Costs one request of a few tokens a server."""
    with connect(endpoint, store, budget) as client:
        client.check()
