"""ToolHost's calls. `segue.Worker` is the other side: it serves tools."""

from collections.abc import Mapping
from typing import Any

from segue import errors, pb, values
from segue.client.base import Calls
from segue.streams import report, tool_broke


class ToolCalls(Calls):
    async def list_tools(self) -> list[pb.Tool]:
        return await self._list(pb.ListToolsRequest(), pb.ListToolsResponse, "tools")

    async def list_workers(self) -> list[pb.Worker]:
        """The tenant's connected tool workers."""
        return list((await self._call(pb.ListToolsRequest(page_size=1), pb.ListToolsResponse)).workers)

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        metadata: Mapping[str, str] | None = None,
        idempotency_key: str = "",
    ) -> pb.ToolResult:
        """Runs a tool once, with no retry. A tool that fails gives a failed result, not an exception."""
        context = pb.ToolContext(metadata=values.metadata(metadata), idempotency_key=idempotency_key)
        request = pb.CallToolRequest(
            name=name, arguments_json=values.json_text(arguments or {}), context=context
        )
        result = (await self._call(request, pb.CallToolResponse, retry=False)).result
        if tool_broke(result):
            await report(self._on_error, errors.from_detail(result.error))
        return result
