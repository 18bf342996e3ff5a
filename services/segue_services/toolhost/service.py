"""The ToolHost service: finds a tool, checks the call and runs it once."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator

from prometheus_client import Histogram

from segue import pb
from segue.errors import (
    InvalidRequestError,
    LimitError,
    PermissionDeniedError,
    ToolExecutionError,
    ToolNotFoundError,
)
from segue.tools import failure, within_size, without_metadata
from segue_services.config.limits import Limits
from segue_services.core.caller import current_caller
from segue_services.core.ids import new_id
from segue_services.core.metrics import labelled
from segue_services.core.paging import cut_page, page_key, page_size
from segue_services.core.schemas.checker import Checker
from segue_services.core.schemas.faults import BrokenSchemaError
from segue_services.core.tracing import span
from segue_services.toolhost.catalog import Catalog, Hosted
from segue_services.toolhost.documents.library import Library
from segue_services.toolhost.web.browsers import Browsers
from segue_services.toolhost.workers.pool import WorkerPool
from segue_services.toolhost.workers.stream import serve_worker

_DURATION = Histogram(
    "segue_tool_duration_seconds",
    "How long tool calls take.",
    ("tool", "origin", "outcome"),
    buckets=(0.005, 0.025, 0.1, 0.5, 1, 2.5, 10, 30, 60, 300),
)


class ToolHost:
    def __init__(
        self,
        limits: Limits,
        catalog: Catalog,
        checker: Checker,
        workers: WorkerPool,
        library: Library,
        browsers: Browsers,
    ) -> None:
        self._limits = limits
        self._catalog = catalog
        self._checker = checker
        self._workers = workers
        self._library = library
        self._browsers = browsers

    async def list_tools(self, request: pb.ListToolsRequest) -> pb.ListToolsResponse:
        tools = await self._find(set(request.names))
        names = sorted(tools)
        if request.names:
            return pb.ListToolsResponse(tools=[tools[name].definition for name in names])
        (after,) = page_key(request.page_token, str) or ("",)
        page, token = cut_page([n for n in names if n > after], page_size(request.page_size), lambda n: [n])
        return pb.ListToolsResponse(
            tools=[tools[name].definition for name in page],
            next_page_token=token,
            workers=[] if after else self._workers.workers(current_caller().tenant),
        )

    async def call_tool(self, request: pb.CallToolRequest) -> pb.CallToolResponse:
        name = request.name
        if not self._catalog.is_taken(name):
            await self._workers.wait_for(current_caller().tenant, name)
        tool = (await self._find({name})).get(name)
        if tool is None:
            known = ", ".join(sorted(await self._find(set()))[:50]) or "none"
            raise ToolNotFoundError(
                f"There is no tool {name[:64]!r}. The tools are: {known}.", tool=name[:64]
            )
        if tool.definition.approver and not current_caller().run_id:
            raise PermissionDeniedError(f"Tool {name} needs approval, so only a run can call it.", tool=name)
        call = _verified(request)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call.context.idempotency_key,
        }
        outcome, started = "cancelled", time.perf_counter()
        with span(f"execute_tool {name}", attributes) as current:
            try:
                result = await self._run(tool, call)
                outcome = "ok" if result.success else "unknown" if result.outcome_unknown else "failed"
            finally:
                seconds = time.perf_counter() - started
                labelled(_DURATION, name, tool.definition.origin, outcome).observe(seconds)
                if outcome != "ok":
                    current.set_attribute("error.type", outcome)
        return pb.CallToolResponse(result=result)

    def connect(self, requests: AsyncIterator[pb.ConnectRequest]) -> AsyncGenerator[pb.ConnectResponse, None]:
        return serve_worker(requests, self._workers, self._catalog, self._checker)

    async def add_documents(self, request: pb.AddDocumentsRequest) -> pb.AddDocumentsResponse:
        return pb.AddDocumentsResponse(
            documents=await self._library.add(request.conversation_id, request.files)
        )

    async def release_tools(self, request: pb.ReleaseToolsRequest) -> pb.ReleaseToolsResponse:
        await self._browsers.release(request.run_id, request.agent_id)
        return pb.ReleaseToolsResponse()

    async def _find(self, names: set[str]) -> dict[str, Hosted]:
        """Those of `names` that the caller may use, or all of its tools when there are no names."""
        catalog, tenant = self._catalog, current_caller().tenant
        await catalog.wait_for(names)
        found = {
            name: catalog.tools.get(name) or self._workers.find(tenant, name)
            for name in names or catalog.tools.keys() | self._workers.names(tenant)
        }
        return {name: tool for name, tool in found.items() if tool and tool.serves(tenant)}

    async def _run(self, tool: Hosted, call: pb.CallToolRequest) -> pb.ToolResult:
        schema_json = tool.definition.parameters_json
        try:
            call.arguments_json = await self._checker.checked_arguments(schema_json, call.arguments_json)
        except BrokenSchemaError as error:
            broken = f"The tool cannot be called, since its schema is broken: {error}."
            return failure(call.name, InvalidRequestError(broken))
        except ValueError as error:
            return failure(
                call.name, InvalidRequestError(f"Bad arguments: {error}. Mend them and call again.")
            )
        except LimitError as error:
            return failure(call.name, error)
        seconds = tool.definition.timeout_seconds or self._limits.tool_timeout
        try:
            async with asyncio.timeout(seconds):
                result = await tool.run(call)
        except TimeoutError:
            late = f"Tool {call.name} did not finish in {seconds:g} s. It may or may not have done its work."
            return failure(call.name, ToolExecutionError(late), outcome_unknown=True)
        if not result.success:  # an error may quote the token that it failed with
            result.message = without_metadata(result.message, call.context.metadata)
            if result.HasField("error"):
                result.error.message = without_metadata(result.error.message, call.context.metadata)
        return within_size(call.name, result, self._limits.request_bytes)


def _verified(request: pb.CallToolRequest) -> pb.CallToolRequest:
    """A copy whose tenant, user and run are the caller's, whatever the request claimed."""
    caller, call = current_caller(), pb.CallToolRequest()
    call.CopyFrom(request)
    context = call.context
    context.tenant, context.user_id, context.run_id = caller.tenant, caller.user, caller.run_id
    context.idempotency_key = context.idempotency_key or new_id("call")
    return call
