"""Serves an `Api` over gRPC, with health and reflection."""

import asyncio
import os
import socket
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from segue.errors import ConfigError, InvalidRequestError, SegueError
from segue_services.config import Config
from segue_services.config.limits import Limits
from segue_services.serving import status
from segue_services.serving.api import Api, Method
from segue_services.serving.auth import Headers
from segue_services.serving.rpcs import Rpc
from segue_services.serving.sizes import check_proto_values, too_many_bytes

Context = grpc.aio.ServicerContext[Any, Any]

_STRANGER_BYTES = 1 << 16  # the most that is read through before the key is checked
_FIRST_REQUEST_SECONDS = 1  # how long the refusal of a two-way call waits for its first request


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@contextmanager
def explaining_bind(host: str, port: int, setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or error
        raise ConfigError(
            f"Cannot listen on {join_address(host, port)}: {cause}. "
            f"Stop the program that has the port, or change {setting} or --host."
        ) from error


def create_server(config: Config, probes: health.aio.HealthServicer, api: Api | None) -> grpc.aio.Server:
    """A server for `api`. Without one, it answers health checks alone."""
    server = grpc.aio.server(options=_options(config))
    health_pb2_grpc.add_HealthServicer_to_server(probes, server)
    if api:
        services: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for path, method in api.methods.items():
            services[path.split("/")[1]][method.rpc.name] = _handler(api, method, config.limits)
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(*s) for s in services.items()])
        reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    return server


@asynccontextmanager
async def listening(
    server: grpc.aio.Server, host: str, port: int, credentials: grpc.ServerCredentials | None, setting: str
) -> AsyncIterator[int]:
    """Runs `server`, and gives its port."""
    address = join_address(host, port)
    with explaining_bind(host, port, setting):
        # gRPC keeps the reason to itself, and is content with one of a name's addresses.
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
        try:
            port = (
                server.add_secure_port(address, credentials)
                if credentials
                else server.add_insecure_port(address)
            )
        except RuntimeError as error:
            raise OSError(0, "gRPC cannot bind it") from error
    await server.start()
    try:
        yield port
    finally:
        await server.stop(None)


def _options(config: Config) -> list[tuple[str, int]]:
    return [
        # Two servers on one port would each get some of the calls.
        ("grpc.so_reuseport", 0),
        # `_parse` refuses a client at the limit itself. A peer adds history and instructions to a request.
        ("grpc.max_receive_message_length", min(2 * config.limits.request_bytes, 2**31 - 1)),
        # Clients look a name up again only when a connection ends. The grace for open calls stays endless.
        ("grpc.max_connection_age_ms", min(int(config.server.connection_seconds * 1000), 2**31 - 1)),
        ("grpc.keepalive_time_ms", 30_000),
        ("grpc.keepalive_timeout_ms", 20_000),
        ("grpc.http2.ping_timeout_ms", 20_000),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.min_ping_interval_without_data_ms", 5000),
        # By default, a burst of over 1,000 calls, or any that wait 30 s for Python, is partly cancelled.
        ("grpc.server_max_unrequested_time_in_server", 300),
        ("grpc.server.max_pending_requests", 20_000),
        ("grpc.server.max_pending_requests_hard_limit", 20_000),
    ]


def _handler(api: Api, method: Method, limits: Limits) -> Any:
    rpc = method.rpc

    async def answer(request: Any, headers: Headers, context: Context) -> Message | None:
        if not rpc.server_streams:
            return await method(request, headers)  # type: ignore[no-any-return]
        async with aclosing(method(request, headers)) as frames:
            async for frame in frames:
                await context.write(frame)
        return None

    async def handle(data: Any, context: Context) -> Message | None:
        headers: dict[str, Any] = dict(context.invocation_metadata() or ())
        is_peer = api.is_peer(headers)  # its request was checked where it came in
        parse = partial(_parse, rpc, None if is_peer else limits)
        try:
            if rpc.client_streams:
                async with _requests(data, parse) as requests:
                    return await answer(requests, headers, context)
            if len(data) > _STRANGER_BYTES:
                await method.turn_away_strangers(headers)
            return await answer(parse(data), headers, context)
        except SegueError as error:
            room = status.PEER_DETAIL_BYTES if is_peer else status.CLIENT_DETAIL_BYTES
            await context.abort(*status.to_status(error, room))

    make = getattr(grpc, f"{rpc.shape}_rpc_method_handler")
    return make(handle, response_serializer=rpc.response_type.SerializeToString)


@asynccontextmanager
async def _requests(
    items: AsyncIterator[bytes], parse: Callable[[bytes], Message]
) -> AsyncIterator[AsyncIterator[Message]]:
    """A two-way call's requests. An error waits for the first of them.

    A grpc.aio client that writes to a call which has ended loses the call's status (grpc/grpc#36066).
    """
    first = asyncio.ensure_future(anext(items, None))

    async def parsed() -> AsyncIterator[Message]:
        data = await first
        while data is not None:
            yield parse(data)
            data = await anext(items, None)

    try:
        yield parsed()
    except SegueError:
        await asyncio.wait([first], timeout=_FIRST_REQUEST_SECONDS)
        raise
    finally:
        first.cancel()


def _parse(rpc: Rpc, limits: Limits | None, data: bytes) -> Message:
    try:
        if limits:
            # A worker's message wraps a result, which may itself be as large as a request.
            if len(data) > limits.request_bytes and not rpc.client_streams:
                raise too_many_bytes(limits)
            check_proto_values(data, rpc.request_type, limits)
        return rpc.request_type.FromString(data)
    except DecodeError:
        raise InvalidRequestError(
            f"The request is no valid {rpc.request_type.__name__}. Its strings must be UTF-8."
        ) from None
