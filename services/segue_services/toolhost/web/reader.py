"""The tool `read_page`."""

import aiohttp

from segue import pb
from segue.errors import LimitError, ToolExecutionError
from segue.tools import ToolResult
from segue_services.config.tools import WebConfig
from segue_services.toolhost.documents.convert import Converter
from segue_services.toolhost.documents.pages import PageNumber, portion
from segue_services.toolhost.web.download import read_up_to, request
from segue_services.toolhost.web.guard import AddressGuard, check_url

MOST_TEXT_BYTES = 2 << 20  # of HTML or plain text, whose start is of use without the rest


class PageReader:
    def __init__(self, config: WebConfig, guard: AddressGuard, converter: Converter) -> None:
        self._config = config
        self._guard = guard
        self._converter = converter

    async def read_page(self, url: str, page: PageNumber = 1) -> ToolResult:
        """Reads a web page or a PDF as text, starting at `page`."""
        url, config = check_url(url), self._config
        session = {"connector": aiohttp.TCPConnector(socket_factory=self._guard.open_socket)}
        async with request("GET", url, config.timeout, session) as response:
            if not response.ok:
                raise ToolExecutionError(f"{url} answered {response.status}. Try another source.")
            kind = _kind_of(response)
            most = config.page_bytes if kind == "pdf" else min(config.page_bytes, MOST_TEXT_BYTES)
            body, cut = await read_up_to(response, most)
        if cut and kind == "pdf":
            raise LimitError(f"{url} is over {most} bytes (tools.web.page_bytes). Try another source.")
        title, pages = await self._converter.convert(url, kind, body, response.charset or "")
        text, _ = portion(pages[page - 1 :], page, len(pages))
        note = f"\n\n[Only the first {most} bytes were downloaded.]" if cut else ""
        addresses = dict.fromkeys([str(response.url), url])  # after redirects, and as it was asked for
        sources = [pb.Source(title=title or address, url=address) for address in addresses]
        return ToolResult(f"{title}\n{response.url}\n\n{text}{note}".lstrip(), sources=sources)


def _kind_of(response: aiohttp.ClientResponse) -> str:
    media_type = response.content_type if "content-type" in response.headers else "text/html"
    if media_type.endswith(("/pdf", "/octet-stream")):  # many servers have no better name for a PDF
        return "pdf"
    if "html" in media_type:
        return "html"
    if media_type.startswith("text/") or media_type.endswith(("json", "xml")):
        return "text"
    raise ToolExecutionError(f"{response.url} is {media_type}. Only HTML, text and PDF can be read.")
