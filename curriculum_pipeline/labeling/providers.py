"""Single requests to any provider, through LiteLLM."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling import libraries
from curriculum_pipeline.labeling.answers import Answer
from curriculum_pipeline.labeling.endpoint import Endpoint
from curriculum_pipeline.labeling.faults import Fault, Kind
from curriculum_pipeline.labeling.prompts import Request
from curriculum_pipeline.labeling.transport import Transport, read_completion


class ProviderTransport(Transport):
    def __init__(self, endpoint: Endpoint) -> None:
        self._litellm = libraries.load("litellm")
        self._litellm.suppress_debug_info = True
        try:
            self._name, self._provider, *_ = self._litellm.get_llm_provider(endpoint.model)
        except self._litellm.BadRequestError:
            self._name, self._provider = endpoint.model, "hosted_vllm"
        self._model = f"{self._provider}/{self._name}"
        if not endpoint.urls and self._provider == "hosted_vllm":
            raise UserError(f"Unknown model `{endpoint.model}`. Write it as PROVIDER/NAME, or give its address.")
        if not endpoint.urls and not endpoint.key() and self._provider not in ("bedrock", "vertex_ai"):
            missing = self._litellm.validate_environment(self._model)["missing_keys"]
            if missing:
                raise UserError(f"{endpoint.model}: the key is missing. Set {' and '.join(missing)}.")
        super().__init__(endpoint)
        # LiteLLM's asynchronous calls leave workers bound to the first event loop that they met.
        self._threads = ThreadPoolExecutor(endpoint.in_flight * max(1, len(endpoint.urls)))

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        await super().close()

    async def check_listed(self, url: str | None) -> None:
        if url and self._provider in ("hosted_vllm", "openai"):
            await self._check_listed(url, self._name)

    async def send(self, url: str | None, request: Request, timeout: float) -> Answer:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._complete, url, request, timeout)

    def _complete(self, url: str | None, request: Request, timeout: float) -> Answer:
        # A server of the user's own needs no key, but OpenAI's client will not start without one.
        keyless = url and self._provider == "openai" and self._litellm.validate_environment(self._model)["missing_keys"]
        try:
            response = self._litellm.completion(
                model=self._model,
                api_base=url,
                api_key=self.endpoint.key() or ("none" if keyless else None),
                timeout=timeout,
                max_retries=0,
                **request,
            )
        except Exception as error:  # LiteLLM's errors share no base class of its own.
            raise self._fault(error, timeout) from None
        return read_completion(response.model_dump())

    def _fault(self, error: Exception, timeout: float) -> Fault:
        """LiteLLM reports a refused connection as a status of 500; only the chain of causes tells them apart."""
        cause: BaseException | None = error
        while cause is not None:
            if type(cause).__name__ in ("ConnectError", "ConnectTimeout"):
                return Fault(Kind.UNREACHABLE, str(cause))
            cause = cause.__cause__ or cause.__context__
        if isinstance(error, self._litellm.Timeout):
            return Fault(Kind.TIMEOUT, f"{timeout:g} s")
        headers = getattr(error, "litellm_response_headers", None) or {}
        return Fault.from_status(getattr(error, "status_code", 500), str(error), headers)
