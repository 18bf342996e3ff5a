"""The HTTP port: the Connect protocol, the OpenAI-compatible endpoints, metrics, probes and the console."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial

from aiohttp import web

from segue_services.config import Config
from segue_services.serving import tls
from segue_services.serving.api import Api
from segue_services.serving.http import connect, console, cors, openai, operations

_FRONT_DOOR = "/segue.v1.RunService/GetRun"  # the process that serves it serves every public RPC
_BROKEN = "This is not valid HTTP/1.1. Look for a header with a control character, or one over 8 KB.\n"


class _Connection(web.RequestHandler):
    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp's reply to broken HTTP, and its log, would quote the line at fault, even a key's."""
        if status != 400:
            return super().handle_error(request, status, exc, message)
        response = web.Response(status=400, text=_BROKEN)
        response.force_close()
        return response


@asynccontextmanager
async def open_http(config: Config, api: Api, host: str, port: int) -> AsyncIterator[int]:
    """Serves `api` over HTTP, and gives the port."""
    app = web.Application()
    app.add_routes([*operations.routes(config, api), *connect.routes(config, api)])
    if _FRONT_DOOR in api.methods:
        app.add_routes([*openai.routes(config, api), *console.routes()])
    cors.allow(app, config.server.cors_origins)
    # A client that hangs up cancels its handler, which releases its stream.
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.5)
    await runner.setup()
    assert runner.server
    loop = asyncio.get_running_loop()
    # aiohttp would also decompress the rest of a body that was refused, even a stranger's.
    accept = partial(_Connection, runner.server, loop=loop, access_log=None, auto_decompress=False)  # type: ignore[arg-type]
    try:
        with closing(
            await loop.create_server(accept, host, port, ssl=tls.http_context(config), backlog=2048)
        ) as listener:
            yield listener.sockets[0].getsockname()[1]
    finally:
        await runner.cleanup()
