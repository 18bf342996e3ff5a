"""Metrics and probes."""

import asyncio

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from segue.errors import PermissionDeniedError, SegueError
from segue_services.config import Config
from segue_services.serving.api import Api
from segue_services.serving.http.replies import status_of


def routes(config: Config, api: Api) -> list[web.RouteDef]:
    async def metrics(request: web.Request) -> web.Response:
        try:
            if not config.server.open_metrics:
                caller = await api.authenticate(request.headers)
                if caller.role not in ("metrics", "operator"):
                    raise PermissionDeniedError(
                        "The metrics show every tenant. Use a key with the role metrics."
                    )
        except SegueError as error:
            return web.Response(status=status_of(error), text=f"{error}\n")
        body = await asyncio.to_thread(generate_latest)
        return web.Response(body=body, headers={"content-type": CONTENT_TYPE_LATEST})

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(status=503 if api.unready else 200, text=f"{api.unready or 'ok'}\n")

    return [web.get("/metrics", metrics), web.get("/healthz", alive), web.get("/readyz", ready)]
