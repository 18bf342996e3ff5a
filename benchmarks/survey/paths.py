"""A case for each HTTP path that is no RPC."""

from functools import partial
from types import SimpleNamespace

import aiohttp
import orjson

from benchmarks.stubs import HEADERS
from benchmarks.survey.sites import Site
from benchmarks.survey.timing import Call, Case, require_cases
from segue_services.config import Config
from segue_services.serving.http import openai, operations

CHAT = "/v1/chat/completions"

# Each has its address, and for a POST the fields that join a long chat.
PATHS = {
    "/": ("/", None),
    "/console.js": ("/console.js", None),
    "/healthz": ("/healthz", None),
    "/readyz": ("/readyz", None),
    "/metrics": ("/metrics", None),
    "/v1/models": ("/v1/models", None),
    "/v1/models/{name:.+}": ("/v1/models/agent/clerk", None),
    "/v1/{other:.+}, not found": ("/v1/embeddings", {}),
    CHAT: (CHAT, {"model": "medium"}),
    f"{CHAT}, streamed": (CHAT, {"model": "medium", "stream": True}),
    f"{CHAT}, an agent": (CHAT, {"model": "agent/clerk"}),
    f"{CHAT}, a team": (CHAT, {"model": "team"}),
}


async def _case(http: aiohttp.ClientSession, label: str, site: Site) -> Call:
    path, fields = PATHS[label]
    roles = ["assistant", "user"] * (site.size.items // 2)
    chat = {"messages": [{"role": role, "content": site.size.passage()} for role in roles]}
    method, body = ("GET", None) if fields is None else ("POST", orjson.dumps(chat | fields))

    async def call() -> None:
        async with http.request(method, site.front.http_url + path, data=body, headers=HEADERS) as response:
            reply = await response.read()
        if response.status != (404 if label.endswith("not found") else 200):
            raise RuntimeError(f"It answered {response.status}: {reply[-1000:]!r}")

    return call


def path_cases(http: aiohttp.ClientSession) -> dict[str, Case]:
    api = SimpleNamespace(methods={})
    routes = [*operations.routes(Config(), api), *openai.routes(Config(), api)]
    require_cases("path", (route.path for route in routes), PATHS)
    return {label: partial(_case, http, label) for label in PATHS}
