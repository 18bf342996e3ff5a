"""A real MCP server: on stdio, or on streamable HTTP when given a port."""

import os
import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("sample", log_level="CRITICAL")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int = 1) -> dict[str, int]:
    """Adds two numbers."""
    return {"sum": a + b}


@server.tool(name="env.get", structured_output=False)
def environment(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool(structured_output=False)
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


@server.tool()
def shout(text: str) -> str:
    return text.upper()


@server.tool()
def rows(count: int) -> list[dict[str, int]]:
    return [{"n": n} for n in range(count)]


class Count(BaseModel):
    n: int


@server.tool()
def stray() -> Annotated[CallToolResult, Count]:
    return CallToolResult(content=[], structured_content={"n": "7"})


for ending in ("first", "second"):
    server.tool(name=f"{'long_' * 13}{ending}", description=ending)(shout)


@server.tool()
def misdescribed(text: Annotated[str, Field(json_schema_extra={"required": True})]) -> str:
    return text


@server.tool()
def fail() -> str:
    raise ValueError("broken")


@server.tool()
def die() -> str:
    os._exit(1)


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
