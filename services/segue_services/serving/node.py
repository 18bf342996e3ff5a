"""One serving process: its stores, services, ports and background work, from start to drain."""

import asyncio
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from segue.errors import UnauthenticatedError
from segue_services.config import Config
from segue_services.core import metrics
from segue_services.core.caller import DEFAULT_TENANT
from segue_services.serving import grpc_server, tls
from segue_services.serving.api import Api
from segue_services.serving.assembly import Assembly, assemble, choose_services
from segue_services.serving.auth import Authenticator
from segue_services.serving.draining import drained_on, shutting_down
from segue_services.serving.health import Health
from segue_services.serving.rates import RateLimits
from segue_services.store import Stores, open_stores

LAST_WORDS_SECONDS = 1  # for the statuses of the calls that a drain cuts short


class Node:
    """Made by `open_node`, which has it serving gRPC."""

    port: int

    def __init__(
        self, stack: AsyncExitStack, config: Config, assembly: Assembly, api_key: str, service_key: str
    ) -> None:
        self.config = config
        self.api_key = api_key
        self.parts = assembly.parts
        self.stores: Stores = self.parts["stores"]
        self._stack = stack
        self._stopping = asyncio.Event()
        self._authenticator = Authenticator(config, self.stores.db, api_key, service_key)
        handlers = {
            rpc: drained_on(self._stopping, handler) if rpc.name == "Connect" else handler
            for rpc, handler in assembly.handlers.items()
        }
        self.api = Api(handlers, self._authenticator, RateLimits(config, self.stores.redis))
        self._health = Health(self.api)
        self._server = grpc_server.create_server(config, self._health.servicer, self.api)

    @property
    def address(self) -> str:
        """Where a client on this machine reaches it."""
        return self.local_address(self.port)

    def local_address(self, port: int) -> str:
        host = self.config.server.host
        return grpc_server.join_address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)

    async def open_http(self) -> str:
        """Starts the HTTP port, and gives its URL."""
        from segue_services.serving.http import open_http

        server = self.config.server
        with grpc_server.explaining_bind(server.host, server.http_port, "--http-port"):
            port = await self._stack.enter_async_context(
                open_http(self.config, self.api, server.host, server.http_port)
            )
        return f"{'https' if server.tls else 'http'}://{self.local_address(port)}"

    def start_recovery(self) -> None:
        """Goes on with unfinished runs. A one-off command must not spend money on those."""
        if journal := self.parts.get("journal"):
            journal.start_recovery()

    async def drain(self) -> None:
        """Takes no new calls, hands runs over, and gives open calls `drain_seconds` to finish."""
        seconds = self.config.server.drain_seconds
        await self._health.report("process", "The process is shutting down.")
        self._stopping.set()
        cut = asyncio.get_running_loop().call_later(seconds, self.api.end_streams, shutting_down())
        stopped = asyncio.create_task(self._server.stop(seconds + LAST_WORDS_SECONDS))
        if journal := self.parts.get("journal"):
            await journal.hand_over()
        await stopped
        cut.cancel()

    async def _listen(self) -> None:
        server = self.config.server
        await self._health.report("process", "")
        self._spawn(self._health.follow(self.stores))
        self._spawn(self._authenticator.follow_revocations(self._cut_off))
        self.port = await self._stack.enter_async_context(
            grpc_server.listening(
                self._server, server.host, server.port, tls.server_credentials(self.config), "--port"
            )
        )
        if server.probe_port is not None:
            probes = grpc_server.create_server(self.config, self._health.servicer, None)
            await self._stack.enter_async_context(
                grpc_server.listening(probes, server.host, server.probe_port, None, "server.probe_port")
            )

    def _cut_off(self, key_id: str) -> None:
        self.api.end_streams(UnauthenticatedError("The key was revoked. Use another."), key_id)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._stack.push_async_callback(asyncio.wait, [task])
        self._stack.callback(task.cancel)


@asynccontextmanager
async def open_node(
    config: Config, services: Collection[str], api_key: str, service_key: str = ""
) -> AsyncIterator[Node]:
    """Serves `services`, or all of them. `service_key` is needed where others run in other processes."""
    chosen = choose_services(config, services)
    _declare_labels(config)
    async with AsyncExitStack() as stack:
        stores = await stack.enter_async_context(open_stores(config))
        assembly = await assemble(stack, config, stores, chosen, service_key)
        node = Node(stack, config, assembly, api_key, service_key)
        await node._listen()
        yield node


def _declare_labels(config: Config) -> None:
    metrics.declare("tenant", [DEFAULT_TENANT, *config.tenants])
    metrics.declare("agent", ["", *config.agents, *config.roles])  # a call outside a run has neither
    metrics.declare("role", ["", "agent", *config.roles])
    metrics.declare("provider", config.providers)
    for provider in config.providers.values():
        metrics.declare("model", filter(None, [provider.model, *provider.models.values()]))


def with_server(config: Config, **settings: object) -> Config:
    """`config` with these settings of its `server` section changed."""
    return config.model_copy(update={"server": config.server.model_copy(update=settings)})
