"""LM Studio, which drops the middle of a prompt that outgrows its window, and cannot be told not to."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import replace

import orjson

from segue import pb
from segue_services.config.providers import ProviderConfig
from segue_services.core.messages import estimate_prompt, estimate_tokens
from segue_services.gateway.endpoint import Endpoint, read_whole
from segue_services.gateway.faults import Fault
from segue_services.gateway.http_provider import CHECK_SECONDS, HttpProvider
from segue_services.gateway.provider import Call
from segue_services.gateway.reply import Reply


class LmStudio(HttpProvider):
    def __init__(self, name: str, config: ProviderConfig) -> None:
        super().__init__(name, config)
        root, headers = self._endpoint.base_url.removesuffix("/v1"), self._wire.headers(config.api_key or "")
        self._own_api = Endpoint(f"{root}/api/v1", headers, config.headers, direct=self.local)

    async def context_tokens(self, model: str) -> int:
        return min(await self._windows(model) or [0])

    async def stream(self, call: Call, reply: Reply) -> AsyncGenerator[None, None]:
        if not call.model:
            await self.check()
            call.model = self.default_model
        if window := self.config.context_tokens or await self._window_once_loaded(call.model):
            call = _within(call, window)
        async with aclosing(super().stream(call, reply)) as stream:
            async for _ in stream:
                yield

    async def close(self) -> None:
        await self._own_api.close()
        await super().close()

    async def _window_once_loaded(self, model: str) -> int:
        if (windows := await self._windows(model)) == []:
            # A model that a chat loads is unloaded again when idle. One that /models/load loads is not.
            chat = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
            await read_whole(await self._endpoint.send("POST", "/chat/completions", orjson.dumps(chat)))
            windows = await self._windows(model)
        return min(windows or [0])

    async def _windows(self, model: str) -> list[int] | None:
        """That of each loaded copy of the model. None when the server does not tell."""
        with suppress(Fault, TimeoutError, ValueError, LookupError, TypeError):
            async with asyncio.timeout(CHECK_SECONDS):
                listing = orjson.loads(await read_whole(await self._own_api.send("GET", "/models")))
            return [
                int(copy["config"]["context_length"])
                for entry in listing["models"]
                for copy in entry["loaded_instances"]
                if model in (entry["key"], copy["id"], entry.get("selected_variant"))
            ]
        return None


def _within(call: Call, window: int) -> Call:
    """The call with its reply held to the room that its prompt leaves."""
    prompt = estimate_prompt(call.messages, call.tools) + estimate_tokens(call.system)
    if prompt > window * 3 // 4:  # the rest is for the estimate's error, and the reply
        raise Fault(
            "context_overflow",
            f"The prompt has about {prompt:,} tokens, and {call.model} is loaded with a context of "
            f"{window:,} with the reply. Load it with a larger context length in LM Studio.",
        )
    settings = pb.ModelSettings()
    settings.CopyFrom(call.settings)
    settings.max_output_tokens = min(settings.max_output_tokens or window, window - prompt)
    return replace(call, settings=settings)
