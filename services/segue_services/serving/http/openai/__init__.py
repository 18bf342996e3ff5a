"""The OpenAI-compatible endpoints. They only translate: the work is done by the public RPCs."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler

from segue.errors import BudgetError, NotFoundError, SegueError
from segue_services.config import Config
from segue_services.config.limits import Limits
from segue_services.serving.api import Api
from segue_services.serving.http.bodies import convert, read_body
from segue_services.serving.http.codecs import JSON
from segue_services.serving.http.openai import completions, models
from segue_services.serving.http.openai.requests import parse_chat
from segue_services.serving.http.replies import Reply, replying, status_of

Endpoint = Callable[[Reply, models.Models, Limits], Awaitable[None]]


def routes(config: Config, api: Api) -> list[web.RouteDef]:
    methods = {method.rpc.name: method for method in api.methods.values()}

    def serving(endpoint: Endpoint) -> Handler:
        async def handle(reply: Reply) -> None:
            headers = reply.request.headers
            try:
                await methods["Generate"].turn_away_strangers(headers)
                await endpoint(reply, models.Models(methods, headers), config.limits)
            except SegueError as error:
                await _fail(reply, error)

        return replying(handle)

    return [
        web.post("/v1/chat/completions", serving(_complete)),
        web.get("/v1/models", serving(_list_models)),
        web.get("/v1/models/{name:.+}", serving(_get_model)),
        web.post("/v1/{other:.+}", serving(_unknown)),
    ]


async def _complete(reply: Reply, available: models.Models, limits: Limits) -> None:
    body = await read_body(reply.request, limits)
    chat = await convert(len(body), parse_chat, body, limits)
    del body  # a stream may stay open for long
    async with aclosing(available.answer(chat)) as steps:
        await (completions.stream if chat.stream else completions.send)(reply, chat, steps)


async def _list_models(reply: Reply, available: models.Models, _: Limits) -> None:
    data = [_model(name) for name in await available.names()]
    await reply.send(JSON, orjson.dumps({"object": "list", "data": data}))


async def _get_model(reply: Reply, available: models.Models, _: Limits) -> None:
    if (name := reply.request.match_info["name"]) not in await available.names():
        raise models.UnknownModelError
    await reply.send(JSON, orjson.dumps(_model(name)))


async def _unknown(*_: object) -> None:
    raise NotFoundError("Of OpenAI's API, segue serves /v1/chat/completions and /v1/models.")


def _model(name: str) -> dict[str, object]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "segue"}


async def _fail(reply: Reply, error: SegueError) -> None:
    body = completions.describe_error(error)
    if reply.begun:
        await reply.write(completions.EVENT_STREAM, completions.as_event(body))
        return
    # OpenAI's clients repeat a 429 or a 5xx by themselves, which would run a run's tools once more.
    final = error.detail.run_id or isinstance(error, BudgetError)
    await reply.send(JSON, body, status_of(error), {"x-should-retry": "false"} if final else None)
