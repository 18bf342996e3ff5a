"""The provider `local`: fits each call to a small model, and sends it to that model's process."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import PurePath
from typing import Any

import orjson

from segue import pb
from segue.errors import ConfigError
from segue_services.config.providers import ProviderConfig
from segue_services.core.messages import text_of
from segue_services.gateway.endpoint import read_whole
from segue_services.gateway.faults import Fault
from segue_services.gateway.http_provider import HttpProvider
from segue_services.gateway.local.child import SLOTS
from segue_services.gateway.local.engine import Engine
from segue_services.gateway.local.healing import Healing
from segue_services.gateway.provider import TIERS, Abilities, Call, Provider
from segue_services.gateway.reply import Reply
from segue_services.gateway.wire.openai_chat import OpenAIChat

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
CONTEXT_TOKENS = 8192
_LEAST_REPLY_TOKENS = 32
_MOST_CHARACTERS_A_TOKEN = 20
_PACKAGES = ("xllamacpp", "gguf", "huggingface_hub")

# llama.cpp's request fields. The config's `options` replace them, and a request's settings replace both.
_DEFAULTS: dict[str, Any] = {
    "max_tokens": 800,
    "temperature": 0.3,
    # A penalty that grows with the length of a repeat: it ends a loop, but lets an id be quoted.
    "dry_multiplier": 0.8,
    "dry_base": 1.15,
    "dry_allowed_length": 16,
    "dry_penalty_last_n": 512,
    "dry_sequence_breakers": ["\n", ":", '"', "/", "-"],
    "return_progress": True,  # signs of life while a long prompt is read
}
# JSON repeats itself by nature, and is useless when cut. Plans and arguments gain nothing from chance.
_JSON_DEFAULTS = _DEFAULTS | {"max_tokens": 1024, "dry_multiplier": 0, "temperature": 0}


def is_installed() -> bool:
    return all(map(find_spec, _PACKAGES))


class LocalProvider(Provider):
    api = "embedded"
    default_model = DEFAULT_MODEL
    local = True
    small = True

    def __init__(self, name: str, config: ProviderConfig) -> None:
        self._context_tokens = config.context_tokens or CONTEXT_TOKENS
        super().__init__(name, config.model_copy(update={"context_tokens": self._context_tokens}))
        self._options = dict(config.options)
        for option in ("threads", "max_tokens"):
            if type(value := self._options.get(option, 1)) is not int or value < 1:
                raise ConfigError(f"providers.{name}.options.{option} must be a whole number above 0.")
        threads = self._options.pop("threads", None)
        models = map(self.model, TIERS.values())
        self._engines = {model: Engine(model, self._context_tokens, threads) for model in models}
        if "SmolLM" in (model := PurePath(self.model("medium")).name):
            self.notice = (
                f"This is a small embedded model ({model}), so expect mistakes. For better answers, set "
                "ANTHROPIC_API_KEY, OPENAI_API_KEY or another provider's key, or start Ollama."
            )

    def abilities(self, model: str) -> Abilities:
        return Abilities(json_mode=True, json_schema=True, prefill=True)

    async def stream(self, call: Call, reply: Reply) -> AsyncGenerator[None, None]:
        healing = Healing(call)
        call = replace(call, messages=healing.messages)
        async with AsyncExitStack() as held:
            admission = asyncio.create_task(self._admit(call, healing.options, held))
            try:
                while not (await asyncio.wait([admission], timeout=1))[0]:
                    yield  # downloading, loading or waiting for room is not silence
            finally:
                admission.cancel()
                await asyncio.gather(admission, return_exceptions=True)
            server, call = admission.result()
            written = Reply()
            held.callback(healing.pass_on, written, reply)
            async for _ in await held.enter_async_context(aclosing(server.stream(call, written))):
                healing.pass_on(written, reply)
                yield

    async def check(self) -> str:
        _require_extra()
        return "It is installed. Its model is fetched and loaded on first use."

    async def close(self) -> None:
        await asyncio.gather(*(engine.close() for engine in self._engines.values()))

    async def _admit(self, call: Call, extra: dict[str, Any], held: AsyncExitStack) -> tuple["_Server", Call]:
        """Waits for the model and for room in its context, and caps the reply to that room."""
        _require_extra()
        if call.model not in self._engines:  # a request must not start a download or name a path
            raise Fault(
                "not_found",
                f"The embedded model is {', '.join(self._engines)}, not {call.model}. "
                f"To use another, set `providers.{self.name}.model` in the config.",
            )
        size = len(call.system) + sum(len(text_of(message)) for message in call.messages)
        if size > self._context_tokens * _MOST_CHARACTERS_A_TOKEN:  # not worth counting
            raise self._too_long(f"{size:,} characters")
        engine = self._engines[call.model]
        options = (_JSON_DEFAULTS if call.json or call.schema_json else _DEFAULTS) | self._options | extra
        most_tokens = call.settings.max_output_tokens or options["max_tokens"]
        settings = pb.ModelSettings(max_output_tokens=most_tokens)
        settings.MergeFrom(call.settings)
        for field, _ in settings.ListFields():
            options.pop(OpenAIChat.setting_names.get(field.name, ""), None)
        call = replace(call, settings=settings)

        config = ProviderConfig(base_url=f"{await engine.address()}/v1", api_key=engine.key, options=options)
        server = _Server("embedded", config)
        held.push_async_callback(server.close)
        prompt_tokens = await server.count_tokens(call)
        spare = self._context_tokens - prompt_tokens - 1
        if spare < min(most_tokens, _LEAST_REPLY_TOKENS):
            raise self._too_long(f"{prompt_tokens:,} tokens")
        settings.max_output_tokens = min(most_tokens, spare)
        # At least a slot's share, so that nothing waits unseen in llama.cpp's own queue.
        tokens = max(prompt_tokens + settings.max_output_tokens + 1, self._context_tokens // SLOTS)
        await held.enter_async_context(engine.room.hold(tokens))
        return server, call

    def _too_long(self, size: str) -> Fault:
        return Fault(
            "context_overflow",
            f"The prompt has {size}, and the embedded model's context holds {self._context_tokens:,} tokens "
            "with the reply. Shorten it, or use a model with a larger context.",
        )


class _Server(HttpProvider):
    """One call's connection to the child. Closing it stops the generation."""

    async def count_tokens(self, call: Call) -> int:
        body = orjson.dumps(OpenAIChat(self._preset, self.config, call, Reply()).body())
        response = await self._endpoint.send("POST", "/chat/completions/input_tokens", body)
        return int(orjson.loads(await read_whole(response))["input_tokens"])


def _require_extra() -> None:
    if not is_installed():
        raise Fault("not_found", "The embedded model is not installed. Install segue with its `local` extra.")
