"""The Gateway's RPCs."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager

from segue import pb
from segue.errors import ConfigError, InvalidRequestError, NotFoundError, PermissionDeniedError
from segue_services.config import Config
from segue_services.core.caller import Caller, current_caller
from segue_services.core.metrics import count_usage
from segue_services.gateway.allowances import Allowances
from segue_services.gateway.failover import Generation
from segue_services.gateway.faults import Fault, redacted
from segue_services.gateway.http_provider import HttpProvider
from segue_services.gateway.keys import fits_a_header, key_from_environment
from segue_services.gateway.presets import PRESETS
from segue_services.gateway.prices import Prices
from segue_services.gateway.registry import Registry
from segue_services.gateway.requests import check_request
from segue_services.gateway.routing import Router, by_ability, choices, healthy_first
from segue_services.store import Stores, ledger

HOSTED = {name: preset for name, preset in PRESETS.items() if not preset.local}


class Gateway:
    def __init__(
        self, config: Config, stores: Stores, registry: Registry, prices: Prices, allowances: Allowances
    ) -> None:
        self._config, self._db = config, stores.db
        self._registry, self._prices, self._allowances = registry, prices, allowances
        self._router = Router(config, registry)
        self._storing_key = asyncio.Lock()

    async def generate(self, request: pb.GenerateRequest) -> AsyncGenerator[pb.GenerateResponse, None]:
        caller, limits = current_caller(), self._config.limits
        check_request(request, limits)
        targets = by_ability(await self._router.route(request.model, request.allowed_providers), request)
        accounts = await self._allowances.accounts(caller)
        generation = Generation(request, caller, limits, self._prices, accounts, self._book)
        async with aclosing(generation.frames(healthy_first(targets))) as frames:
            async for frame in frames:
                yield frame

    async def quote(self, request: pb.QuoteRequest) -> pb.QuoteResponse:
        target = healthy_first(await self._router.route(request.model, request.allowed_providers))[0]
        tariff = await self._prices.tariff(target.upstream.provider, target.model)
        return pb.QuoteResponse(
            provider=target.upstream.name,
            model=target.model,
            price=tariff.price,
            context_tokens=tariff.context_tokens
            or await target.upstream.provider.context_tokens(target.model),
        )

    async def list_providers(self, request: pb.ListProvidersRequest) -> pb.ListProvidersResponse:
        upstreams = await self._router.visible()
        response = pb.ListProvidersResponse(providers=[upstream.info() for upstream in upstreams.values()])
        caller = current_caller()
        if caller.role != "operator":
            response.keys_notice = "Only an operator can set provider keys."
        elif not caller.run_id:
            response.keys_notice = self._why_keys_are_fixed()
            response.can_set_keys = not response.keys_notice
            response.presets.extend(self._presets())
        return response

    async def check_provider(self, request: pb.CheckProviderRequest) -> pb.CheckProviderResponse:
        _require_operator("test a provider")
        upstreams = await self._router.visible([request.name])
        if not (upstream := upstreams.get(request.name)):
            raise NotFoundError(f"No provider {request.name[:80]!r} is set up. {choices(upstreams)}")
        try:
            return pb.CheckProviderResponse(ok=True, message=await upstream.provider.check())
        except Exception as error:
            return pb.CheckProviderResponse(message=_advice(request.name, upstream.fault_from(error)))

    async def set_provider_key(self, request: pb.SetProviderKeyRequest) -> pb.SetProviderKeyResponse:
        _require_operator("set a provider's key")
        name, key = request.name, request.key.strip()
        if why := self._why_keys_are_fixed():
            raise ConfigError(why)
        if name not in HOSTED:
            raise InvalidRequestError(f"name must be one of: {', '.join(HOSTED)}.")
        if not fits_a_header(key) or " " in key:
            raise InvalidRequestError(
                "The key holds a space, a line break or a non-ASCII character. Copy it again."
            )
        response = pb.SetProviderKeyResponse(ok=True, message="The stored key was removed.")
        if key:
            response = await self._test_key(name, key)
        if response.stored or not key:
            async with self._storing_key:
                await asyncio.to_thread(self._registry.keys.store, name, key)
                await self._registry.look()
        return response

    async def _test_key(self, name: str, key: str) -> pb.SetProviderKeyResponse:
        if not (entry := self._registry.discovered_config(name, key)):
            raise ConfigError(f"discovery.base_urls turns {name} off. Remove that line first.")
        provider = HttpProvider(name, entry)
        try:
            return pb.SetProviderKeyResponse(ok=True, stored=True, message=await provider.check())
        except Fault as fault:
            message = f"{fault.cause}: {redacted(fault.message, [key])}"
            return pb.SetProviderKeyResponse(stored=fault.cause != "auth", message=message)
        finally:
            await provider.close()

    def _why_keys_are_fixed(self) -> str:
        if self._config.redis_url:
            return "Keys come from the cluster's secrets. Set them there, and restart the Gateway."
        if self._registry.listed:
            return "The config lists the providers, so set keys there or in the server's environment."
        return ""

    def _presets(self) -> list[pb.ProviderPreset]:
        stored = {} if self._registry.listed else self._registry.keys.stored()
        presets = []
        for name, preset in HOSTED.items():
            entry = self._config.providers.get(name)
            sources = {
                "config": entry and entry.api_key,
                "stored": stored.get(name),
                "environment": (entry or not self._registry.listed) and key_from_environment(preset),
            }
            source = next((source for source, key in sources.items() if key), "")
            variable = preset.key_variables[0]
            presets.append(
                pb.ProviderPreset(name=name, title=preset.title, key_variable=variable, key_source=source)
            )
        return presets

    async def _book(self, caller: Caller, record: pb.UsageRecord) -> None:
        count_usage(caller.tenant, "", "", record)
        await self._db.write_together(ledger.book, ledger.row_of(caller, record))


def _require_operator(to: str) -> None:
    if current_caller().role != "operator":
        raise PermissionDeniedError(f"Only an operator's key can {to}.")


def _advice(name: str, fault: Fault) -> str:
    variables = PRESETS[name].key_variables if name in PRESETS else ()
    ways_out = {
        "auth": f"Check {' or '.join((*variables[:1], 'its `api_key`'))}.",
        "quota": "Add credit to the account.",
        "network": "Check that it is running, and its `base_url`.",
        "not_found": "Check its `base_url` and `model`.",
    }
    return f"{fault.cause}: {fault.message.rstrip('.')}. {ways_out.get(fault.cause, 'Try again later.')}"


@asynccontextmanager
async def open_gateway(config: Config, stores: Stores) -> AsyncIterator[Gateway]:
    cluster = None
    if stores.redis:
        from segue_services.gateway.cluster import Cluster

        cluster = Cluster(stores.redis)
    prices, allowances = Prices(), Allowances(config, stores.db)
    registry = Registry(config, prices, cluster)
    gateway = Gateway(config, stores, registry, prices, allowances)
    chores = [asyncio.create_task(allowances.keep_books())]
    if cluster:
        sync = cluster.keep_in_step(lambda: ((name, u.breaker) for name, u in registry.upstreams.items()))
        chores.append(asyncio.create_task(sync))
    try:
        yield gateway
    finally:
        for chore in chores:
            chore.cancel()
        await asyncio.wait(chores)
        await registry.close()
