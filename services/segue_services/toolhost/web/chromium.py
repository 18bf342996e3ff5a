"""One Chromium, which runs while any agent has a context in it."""

import asyncio
import importlib
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from segue.errors import ConfigError, LimitError
from segue_services.config.tools import BrowserConfig
from segue_services.core.places import Places

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext

WAIT_SECONDS = 30  # for a free context, which leaves time to load a page before the call times out

_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_PLAYWRIGHT_FOLDERS = "~/.cache/ms-playwright", "~/Library/Caches/ms-playwright"
_ENVIRONMENT = "PATH", "HOME", "LANG", "TZ", "TMPDIR", "LD_LIBRARY_PATH"  # and so no provider's key
# Nothing leaves but through a context's own proxy: no DNS, no UDP, and none of Chromium's own requests.
_ARGUMENTS = (
    "--proxy-server=socks5://nowhere.invalid",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-gpu",
)


class Chromium:
    def __init__(self, config: BrowserConfig) -> None:
        self._executable = config.executable or next(filter(None, map(shutil.which, _PROGRAMS)), None)
        self._places = Places(config.contexts)
        self._lock = asyncio.Lock()
        self._running = AsyncExitStack()
        self._browser: Browser | None = None
        self._users = 0

    def is_installed(self) -> bool:
        folders = filter(None, (os.environ.get("PLAYWRIGHT_BROWSERS_PATH"), *_PLAYWRIGHT_FOLDERS))
        downloads = (found for folder in folders for found in Path(folder).expanduser().glob("chromium*"))
        return bool(find_spec("playwright") and (self._executable or any(downloads)))

    @asynccontextmanager
    async def context(self, proxy: str) -> AsyncIterator["BrowserContext"]:
        """A context with no cookies or storage, whose every connection goes through `proxy`."""
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self._places.take(WAIT_SECONDS))
            except TimeoutError:
                raise LimitError(
                    "No browser is free (tools.browser.contexts), so the page was not opened. Try again."
                ) from None
            self._users += 1
            try:
                context = await (await self._launched()).new_context(
                    proxy={"server": proxy, "bypass": "<-loopback>"},
                    accept_downloads=False,
                    service_workers="block",
                )
                async with context:
                    yield context
            finally:
                self._users -= 1
                async with self._lock:
                    if not self._users:
                        await self._running.aclose()

    async def _launched(self) -> "Browser":
        async with self._lock:
            if self._browser and self._browser.is_connected():
                return self._browser
            await self._running.aclose()
            await asyncio.to_thread(importlib.import_module, "playwright.async_api")
            from playwright.async_api import Error, async_playwright

            playwright = await self._running.enter_async_context(async_playwright())
            try:
                browser = await playwright.chromium.launch(
                    executable_path=self._executable,
                    channel="chromium",  # of Playwright's own two, the one that has a pop-up blocker
                    args=_ARGUMENTS,
                    ignore_default_args=["--disable-popup-blocking"],  # or a page could open any number
                    env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
                    chromium_sandbox=os.name == "nt" or os.geteuid() != 0,  # it cannot run as root
                    handle_sigint=False,
                    handle_sigterm=False,
                )
            except Error as error:
                raise ConfigError(
                    f"Chromium did not start: {error.message.splitlines()[0]}."
                    " Check tools.browser.executable, and that this system allows its sandbox"
                    " (unprivileged user namespaces)."
                ) from None
            self._browser = await self._running.enter_async_context(browser)
            return browser
