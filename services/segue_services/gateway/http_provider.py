"""A provider that is reached over one of the wire APIs."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any, get_args
from urllib.parse import quote

import orjson

from segue.errors import ConfigError
from segue_services.config.providers import ProviderConfig, Setting, TierName
from segue_services.gateway.endpoint import Endpoint, read_some, read_whole, refusal_in
from segue_services.gateway.faults import Fault
from segue_services.gateway.frames import Frames
from segue_services.gateway.presets import PRESETS, Preset
from segue_services.gateway.provider import TIERS, Abilities, Call, Provider
from segue_services.gateway.quirks import abilities_of
from segue_services.gateway.reply import Reply
from segue_services.gateway.wire import WIRES
from segue_services.gateway.wire.events import EventReader

BACKLOG_BYTES = 32 << 10  # a read this large means that the provider is ahead of us
CHECK_SECONDS = 15
_SETTINGS = frozenset(get_args(Setting))


class HttpProvider(Provider):
    def __init__(self, name: str, config: ProviderConfig) -> None:
        self._preset_name = config.preset or name
        self._preset = preset = PRESETS.get(self._preset_name, Preset())
        self.local = preset.local
        super().__init__(name, config)
        self.api = config.api or preset.api
        self._wire = WIRES[config.api or preset.api]
        base_url, headers = (config.base_url or preset.base_url).rstrip("/"), self._wire.headers
        try:
            self._endpoint = Endpoint(
                base_url, headers(config.api_key or ""), config.headers, direct=self.local
            )
        except ValueError as error:
            raise ConfigError(f"providers.{name}.base_url {error}.") from None

    def model(self, tier: TierName) -> str:
        usual = dict(zip(get_args(TierName), self._preset.models, strict=False))
        return self.config.models.get(tier) or self.config.model or usual.get(tier) or super().model(tier)

    def abilities(self, model: str) -> Abilities:
        abilities = self._wire.limit(abilities_of(self._preset_name, model))
        return replace(abilities, refuses=abilities.refuses | (_SETTINGS - self._wire.setting_names.keys()))

    async def stream(self, call: Call, reply: Reply) -> AsyncGenerator[None, None]:
        if not call.model:
            await self.check()
            call.model = self.default_model
        wire = self._wire(self._preset, self.config, call, reply)
        try:
            body = orjson.dumps(_overlaid(wire.body(), self.config.options))
        except (TypeError, ValueError, AttributeError) as error:  # no fault of the provider's
            raise Fault("invalid_request", f"A schema or a part's `opaque` is misshapen: {error}") from None
        events = EventReader(wire.read, json_lines=wire.json_lines, most_bytes=call.most_event_bytes)
        path = wire.path.format(model=quote(call.model.removeprefix("models/"), safe=""))
        self._require_key()
        async with await self._endpoint.send("POST", path, body) as response:
            kind, content = response.headers.get("content-type", ""), response.content
            if "text/html" in kind or ("application/json" in kind and not wire.json_lines):
                raise await refusal_in(response)
            frames = Frames(content.wait_eof)
            try:
                while chunk := await read_some(content):
                    events.feed(chunk)
                    wire.settle()
                    if not (over := events.done or wire.is_over()):
                        yield
                    # Also after the last event, since a connection is reused only if its body ends.
                    worth_waiting = over or (reply.size and len(chunk) < BACKLOG_BYTES)
                    if worth_waiting and not (content.is_eof() or content.exception()):
                        await frames.gather()
                    if over:
                        return
                events.close()
            finally:
                frames.close()
                wire.settle()

    async def check(self) -> str:
        """Also picks a model for a provider that was given none."""
        self._require_key()
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                response = await self._endpoint.send("GET", self._preset.check_path or self._wire.models_path)
                listed = _model_ids(await read_whole(response))
        except TimeoutError:
            raise Fault("timeout", f"{self._endpoint.host} did not answer in {CHECK_SECONDS} s.") from None
        if self.model("medium") == self.default_model:
            usable = [model for model in listed if "embed" not in model.lower()]
            if not usable:
                raise Fault("not_found", "It lists no chat model. Load one, or set `model` in the config.")
            self.default_model = self.default_model if self.default_model in usable else usable[0]
        for model in map(self.model, TIERS.values()):
            if self._preset.local and not {model, f"{model}:latest"} & set(listed):
                raise Fault("not_found", f"It has no model {model!r}. It has: {', '.join(listed) or 'none'}.")
        return f"It answered{' and took the key' if self.config.api_key else ''}."

    async def close(self) -> None:
        await self._endpoint.close()

    def _require_key(self) -> None:
        preset = self._preset
        if self._endpoint.base_url == preset.base_url and not (self.config.api_key or preset.local):
            raise Fault("auth", f"It has no key. Set {preset.key_variables[0]}, or `api_key` in the config.")


def _model_ids(body: bytes) -> list[str]:
    try:
        listing = orjson.loads(body)
    except orjson.JSONDecodeError:
        raise Fault("malformed", "It did not answer in JSON. Check its `base_url`.") from None
    if isinstance(listing, dict):
        listing = listing.get("data") or listing.get("models")
    models = listing if isinstance(listing, list) else []
    return [str(id) for m in models if isinstance(m, dict) and (id := m.get("id") or m.get("name"))]


def _overlaid(body: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """The operator's own fields, laid over the body at every depth."""
    for name, value in options.items():
        nested = isinstance(value, dict) and isinstance(body.get(name), dict)
        body[name] = _overlaid(body[name], value) if nested else value
    return body
