"""The browser tools, on one agent's context."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from segue import pb
from segue.errors import InvalidRequestError, ToolExecutionError
from segue.tools import ToolResult
from segue_services.toolhost.documents.pages import PageNumber, portion, split_pages
from segue_services.toolhost.web.guard import check_url

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Locator, Page

Ref = Annotated[str, Field(pattern=r"^[a-z0-9]+$", description="From the last snapshot, such as e5.")]

NO_PAGE = "No page is open. Call browser_navigate first."
SETTLE_SECONDS = 0.2  # for a page's scripts to answer an action
MOST_CHARACTERS = 2_000_000


class Tab:
    """Its methods are the tools. `context` and `faults` are set before the first is called."""

    context: "BrowserContext"
    faults: dict[str, str]

    async def browser_navigate(self, url: str) -> ToolResult:
        """Opens a web address in the browser, and gives the page's snapshot."""
        url = check_url(url)
        with self._explaining_failures():
            # In a new page, since the old one may hang, or be on its way to an error page.
            for old in self.context.pages:
                await old.close()
            await (await self.context.new_page()).goto(url, wait_until="domcontentloaded")
        return await self._after_action()

    async def browser_snapshot(self, page: PageNumber = 1) -> ToolResult:
        """Lists the open page's elements, each with a `ref` to click or fill."""
        with self._page() as tab:
            return await _report(tab, await tab.aria_snapshot(mode="ai"), page)

    async def browser_read(self, page: PageNumber = 1) -> ToolResult:
        """Gives the open page's visible text."""
        with self._page() as tab:
            text = await tab.evaluate(f"(document.body?.innerText ?? '').slice(0, {MOST_CHARACTERS})")
            return await _report(tab, text, page)

    async def browser_click(self, ref: Ref) -> ToolResult:
        """Clicks a link, a button or a checkbox, and gives the page's new snapshot."""
        with self._page() as page:
            element = await _element(page, ref)
            # A click waits for this page to navigate, but not for a new tab.
            await element.evaluate("element => element.closest('[target=_blank]')?.removeAttribute('target')")
            await element.click()
        return await self._after_action()

    async def browser_fill(self, ref: Ref, text: str, submit: bool = False) -> ToolResult:
        """Types into a field, or picks an option of a list. `submit` then presses Enter."""
        with self._page() as page:
            element = await _element(page, ref)
            is_list = await element.evaluate("element => element.tagName === 'SELECT'")
            await (element.select_option(text) if is_list else element.fill(text))
            if not submit:
                return await _report(page, f"Filled {ref}.", 1)
            await element.press("Enter")
        return await self._after_action()

    async def _after_action(self) -> ToolResult:
        await asyncio.sleep(SETTLE_SECONDS)
        with self._page() as page:
            await page.wait_for_load_state("domcontentloaded")
            if page.url.startswith("chrome-error:"):
                raise self._failure("The page did not load")
        return await self.browser_snapshot()

    @contextmanager
    def _page(self) -> Iterator["Page"]:
        """The newest page, so that a window which a script opens is followed."""
        if not self.context.pages:
            raise InvalidRequestError(NO_PAGE)
        with self._explaining_failures():
            yield self.context.pages[-1]

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        from playwright.async_api import Error

        try:
            yield
        except Error as error:
            raise self._failure(f"The browser failed: {error.message.splitlines()[0]}") from None

    def _failure(self, summary: str) -> ToolExecutionError:
        causes = [f" Cannot load from {host}: {cause}." for host, cause in list(self.faults.items())[:3]]
        return ToolExecutionError(f"{summary.rstrip('.')}.{''.join(causes)}")


async def _element(page: "Page", ref: str) -> "Locator":
    from playwright.async_api import Error

    element = page.locator(f"aria-ref={ref}")
    with suppress(Error):
        if await element.count():
            return element
    raise InvalidRequestError(f"The page has no element {ref}. Take a new snapshot.")


async def _report(page: "Page", text: str, first: int) -> ToolResult:
    pages, title = split_pages(text[:MOST_CHARACTERS]), (await page.title())[:300]
    text, _ = portion(pages[first - 1 :], first, len(pages))
    sources = [pb.Source(title=title or page.url, url=page.url)] if page.url.startswith("http") else []
    return ToolResult(f"{title}\n{page.url}\n\n{text}".lstrip(), sources=sources)
