"""HTTP to one provider: its connections, its proxy, and bodies that survive a cut."""

import errno
import ssl
from collections.abc import Mapping
from functools import cache, lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from segue_services.gateway.faults import Fault, fault_of_response

CONNECT_SECONDS = 10
MOST_BODY_BYTES = 4 << 20  # of an error, or a list of models
_HEADERS = {"content-type": "application/json", "accept-encoding": "identity", "user-agent": "segue"}


class Endpoint:
    def __init__(self, base_url: str, *headers: Mapping[str, str], direct: bool) -> None:
        """Later `headers` replace earlier ones. A `ValueError` says what is wrong with `base_url`."""
        try:
            url = URL(base_url)
            self.base_url, self.host = base_url, url.host_port_subcomponent
        except ValueError:  # its text can quote a password
            raise ValueError("is not a valid address") from None
        self._headers = CIMultiDict(_HEADERS)
        for more in headers:
            self._headers.update(more)
        if (url.user or url.password) and "authorization" in self._headers:
            raise ValueError("holds a user and password, which cannot be sent beside a key. Keep only one")
        self._secure = url.scheme == "https"
        self._proxy = None if direct or _is_direct(url.host or "") else getproxies().get(url.scheme)
        self._session: aiohttp.ClientSession | None = None

    async def send(self, method: str, path: str, body: bytes | None = None) -> aiohttp.ClientResponse:
        """A response with status 200, for the caller to release. Raises `Fault`."""
        self._session = self._session or self._open()
        try:
            # Headers set on the session would also go to a proxy, outside TLS.
            response = await self._session.request(
                method, _url(self.base_url + path), headers=self._headers, data=body, allow_redirects=False
            )
        except (aiohttp.ClientError, OSError) as error:
            # The error's own text can quote the whole address.
            why = getattr(error, "strerror", None) or type(error).__name__
            if getattr(error, "errno", None) == errno.ECONNREFUSED:
                why = "connection refused"
            raise Fault("network", f"Could not reach {self.host}: {why}.") from None
        if response.status != 200:
            raise await refusal_in(response)
        return response

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=_tls() if self._secure else True),
            proxy=self._proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
            auto_decompress=False,
            read_bufsize=1 << 20,  # so large that the end of a fast stream is seen before it is read
        )


async def read_some(content: aiohttp.StreamReader) -> bytes:
    """All that has arrived, even if a cut followed it. Empty at the end of the body, or at a cut."""
    try:
        return await content.readany()
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, RuntimeError):
        return content._read_nowait(-1)  # no public method gives what preceded an error


async def read_whole(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async with response:
        while len(body) <= MOST_BODY_BYTES and (chunk := await read_some(response.content)):
            body += chunk
    return bytes(body)


async def refusal_in(response: aiohttp.ClientResponse) -> Fault:
    return fault_of_response(await read_whole(response), response.status, response.headers)


def _is_direct(host: str) -> bool:
    return host in ("localhost", "127.0.0.1", "::1") or bool(proxy_bypass(host))


@cache
def _tls() -> ssl.SSLContext:
    """Trusts Mozilla's roots, or those that SSL_CERT_FILE or SSL_CERT_DIR names."""
    from httpx import create_ssl_context

    return create_ssl_context()


_url = lru_cache(256)(URL)
