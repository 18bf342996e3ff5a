"""ToolHost: knows the tools, checks their arguments and runs them, wherever they live."""

from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Any

from segue.errors import ConfigError
from segue.tools import Tool
from segue_services.config import Config
from segue_services.core.schemas.checker import Checker
from segue_services.store import Stores
from segue_services.toolhost.catalog import BUILT_IN, Catalog
from segue_services.toolhost.documents.convert import Converter
from segue_services.toolhost.documents.library import Library
from segue_services.toolhost.mcp import open_mcp_servers
from segue_services.toolhost.python import open_python_tools
from segue_services.toolhost.service import ToolHost
from segue_services.toolhost.web.browsers import Browsers
from segue_services.toolhost.web.guard import AddressGuard
from segue_services.toolhost.web.reader import PageReader
from segue_services.toolhost.web.search import Tavily
from segue_services.toolhost.workers.pool import WorkerPool

__all__ = ["ToolHost", "open_toolhost"]


@asynccontextmanager
async def open_toolhost(config: Config, stores: Stores) -> AsyncIterator[ToolHost]:
    settings = config.tools
    catalog = Catalog(settings.options)
    workers = WorkerPool(settings.worker_wait, config.limits.request_bytes)
    checker = Checker(config.limits.nesting, config.limits.request_bytes)
    guard, converter = AddressGuard(settings.web.allow), Converter(settings.documents)
    library = Library(stores.db, converter, settings.documents)
    lookups: list[Callable[..., Any]] = [
        PageReader(settings.web, guard, converter).read_page,
        library.search_documents,
        library.read_document,
    ]
    if (tavily := Tavily(settings.search, settings.web)).api_key:
        lookups.append(tavily.web_search)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(open_python_tools(settings.python, catalog))
        await stack.enter_async_context(aclosing(checker))
        browsers = await stack.enter_async_context(aclosing(Browsers(settings, guard, workers)))
        tools = [Tool(lookup, idempotent=True) for lookup in lookups]
        for definition, run in [*((tool.definition, tool.run) for tool in tools), *browsers.tools()]:
            if definition.name not in catalog.tools:  # the operator's own tool of that name wins
                catalog.add(definition, run, "builtin")
        servers = await stack.enter_async_context(open_mcp_servers(settings, catalog))
        _check_options(settings.options, catalog, servers)
        if stores.redis:
            from segue_services.toolhost.workers.cluster import open_relay

            await stack.enter_async_context(open_relay(stores.redis, workers))
        yield ToolHost(config.limits, catalog, checker, workers, library, browsers)


def _check_options(names: Collection[str], catalog: Catalog, servers: Collection[str]) -> None:
    """A misspelt name would leave a tool open to every tenant, or without its approval."""
    for name in names:
        if not (catalog.is_taken(name) or name in BUILT_IN or name in servers):
            known = ", ".join(sorted([*catalog.tools, *servers]))
            raise ConfigError(f"tools.options.{name} names no tool or MCP server. They are: {known}.")
