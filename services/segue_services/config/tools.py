"""The `tools` section."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    HttpUrl,
    IPvAnyNetwork,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from segue_services.config.limits import MIB
from segue_services.config.section import Section

# What other programs keep in an `mcpServers` entry, and segue has no use for.
_FOREIGN_KEYS = {"alwaysAllow", "autoApprove", "description", "timeout", "transportType", "trust"}


class ToolOptions(Section):
    tenants: list[str] | None = None
    """The tenants that may use it. All, when left out."""
    approval: Literal["staff", "user"] | None = None
    """Who must allow each call."""
    idempotent: bool | None = None
    """Whether a call whose outcome was lost may be repeated."""
    timeout: PositiveFloat | None = None
    """Seconds for a call."""


class McpServerConfig(Section):
    command: str = ""
    """The program to start, for a server on stdio."""
    args: list[str] = Field(default_factory=list, repr=False)
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    """Added to a few basics such as PATH and HOME. Nothing else is inherited."""
    cwd: Path = Path()
    """Where it starts. This file's folder by default."""
    url: HttpUrl | None = Field(default=None, repr=False)
    """The address of a server on streamable HTTP."""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    type: Literal["stdio", "http", "streamable-http", "streamableHttp"] | None = None
    """Optional, since `command` or `url` tells."""
    disabled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _as_others_write_it(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            return entry
        return {"cwd": "."} | {key: value for key, value in entry.items() if key not in _FOREIGN_KEYS}

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("An MCP server needs either `command` or `url`")
        return self


class McpFile(Section):
    """Another program's settings file, of which only `mcpServers` is read."""

    model_config = ConfigDict(extra="ignore")

    servers: dict[str, McpServerConfig] = Field(alias="mcpServers")


class SearchConfig(Section):
    api_key: SecretStr = Field(default_factory=lambda: SecretStr(os.environ.get("TAVILY_API_KEY", "")))
    """`TAVILY_API_KEY` by default. Without one there is no `web_search`."""
    base_url: str = "https://api.tavily.com"


class WebConfig(Section):
    allow: list[IPvAnyNetwork] = Field(default_factory=list)
    """Addresses or networks that are not public, and that the reader and the browser may still reach."""
    page_bytes: PositiveInt = 20 * MIB
    """The most that is downloaded for one page."""
    timeout: PositiveFloat = 20
    """Seconds to load a page, or for a search."""


class BrowserConfig(Section):
    executable: Path | None = None
    """Chromium or Chrome. By default the one on PATH, else Playwright's own."""
    contexts: PositiveInt = 16
    """Agents that may browse at once. One tenant gets half of them at most."""
    idle_seconds: PositiveFloat = 300
    """After which an unused context is closed."""


class DocumentsConfig(Section):
    files: PositiveInt = 1000
    """In one conversation."""
    text_bytes: PositiveInt = 32 * MIB
    """The text of one conversation's files."""
    convert_seconds: PositiveFloat = 30
    """To turn one file or web page into text."""
    convert_memory_bytes: PositiveInt = 1024 * MIB
    """To turn one file or web page into text, on Linux."""


class ToolsConfig(Section):
    python: list[Path] = Field(default_factory=list)
    """Files with functions marked `@segue.tool`."""
    mcp_servers: dict[str, McpServerConfig] = Field(default_factory=dict, alias="mcpServers")
    """MCP servers. The tool `add` of the server `math` is named `math_add`."""
    mcp_files: list[Path] = Field(default_factory=list)
    """JSON or YAML files with an `mcpServers` key."""
    options: dict[str, ToolOptions] = Field(default_factory=dict)
    """Overrides, by the name of a tool or of an MCP server."""
    worker_wait: NonNegativeFloat = 3
    """Seconds that a call waits for a worker, or an MCP server, that is reconnecting."""
    search: SearchConfig = Field(default_factory=SearchConfig)
    web: WebConfig = Field(default_factory=WebConfig)
    browser: BrowserConfig = Field(default_factory=BrowserConfig)
    documents: DocumentsConfig = Field(default_factory=DocumentsConfig)
