"""The tool `read_page`, on sites that the tests start."""

import asyncio
import gzip

import pytest
from aiohttp import web

from segue import pb
from tests.tools.files import pdf
from tests.tools.support import answers, call, redirects

ARTICLE = f"""<html><head><title>Salt stores heat</title><script>track()</script></head><body>
<nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>
<article><h1>Molten salt</h1>
<p>{"It keeps a café warm through the night. " * 10}</p></article></body></html>"""


@pytest.fixture
async def server(host):
    return await host(web={"allow": ["127.0.0.1"], "page_bytes": 200_000})


async def test_an_article_comes_without_its_clutter(server, site):
    latin = answers(body=ARTICLE.encode("latin-1"), content_type="text/html", charset="iso-8859-1")
    news = await site({"/old": redirects("/salt"), "/salt": latin})
    result = await call(server, "read_page", url=f"{news.url}/old")
    assert "keeps a café warm" in result.message
    assert "Shop" not in result.message and "track()" not in result.message
    assert result.sources[0] == pb.Source(title="Salt stores heat", url=f"{news.url}/salt")


async def test_a_page_needs_no_html_tag_and_may_be_huge(server, site):
    bare = await site({"/": "<title>Bare</title><article>" + "<p>Hi</p>" * 21_000})
    result = await call(server, "read_page", url=bare.url)
    assert (result.sources[0].title, "Hi Hi" in result.message) == ("Bare", True)


async def test_a_page_is_decoded_as_a_browser_would(server, site):
    for text, encoding, header, meta in [
        ("“5 €”", "cp1252", "text/plain; charset=iso-8859-1", ""),
        ("Łódź", "iso-8859-2", "text/html", '<meta charset="iso-8859-2">'),
        ("Łódź", "utf-8", "text/html; charset=utf-8", '<meta charset="iso-8859-2">'),
        ("Łódź", "utf-8", "text/plain; charset=unknown", ""),
        ("Łódź", "iso-8859-2", "text/html", '<?xml version="1.0" encoding="ISO-8859-2"?>'),
        ("Łódź", "iso-8859-2", "text/html", f'<!--{" " * 5000}--><meta charset = "iso-8859-2">'),
        ("Łódź", "utf-8", "text/html", '<meta content="text/html; charset=utf-16">'),
        ("Łódź", "utf-8-sig", "text/html", '<meta charset="windows-1252">'),
        ("Łódź", "utf-16", "text/html", "<p>"),
    ]:
        page = await site(
            {"/": answers(body=(meta + text).encode(encoding), headers={"content-type": header})}
        )
        assert (await call(server, "read_page", url=page.url)).message.endswith(text)


async def test_a_long_header_is_no_fault(server, site):
    strict = await site({"/": answers(text="Salt", headers={"content-security-policy": "a " * 10_000})})
    assert (await call(server, "read_page", url=strict.url)).message.endswith("Salt")


async def test_a_pdf_is_read_by_page(server, site):
    papers = await site({"/a": answers(body=pdf("Sand", "Salt"), content_type="application/pdf")})
    result = await call(server, "read_page", url=f"{papers.url}/a", page=2)
    assert result.message.endswith("[page 2 of 2]\nSalt")


async def test_endless_and_inflating_pages_are_cut(server, site):
    async def endless(request):
        response = web.StreamResponse(headers={"content-type": request.query["type"]})
        await response.prepare(request)
        while True:
            await response.write(b"<p>More and more words.</p>\n" * 1000)

    bomb = answers(
        body=gzip.compress(b"a" * 20_000_000), content_type="text/plain", headers={"content-encoding": "gzip"}
    )
    pit = await site({"/endless": endless, "/bomb": bomb})
    for path in ("/endless?type=text/html", "/endless?type=text/plain", "/bomb"):
        result = await call(server, "read_page", url=pit.url + path)
        assert result.message.endswith("[Only the first 200000 bytes were downloaded.]")
        assert len(result.message) < 15_000
    result = await call(server, "read_page", url=f"{pit.url}/endless?type=application/pdf")
    assert result.error.reason == pb.ERROR_REASON_LIMIT


async def test_a_silent_page_is_given_up(host, site):
    silent = await site({"/": lambda request: asyncio.Event().wait()})
    result = await call(await host(web={"allow": ["127.0.0.1"], "timeout": 0.2}), "read_page", url=silent.url)
    assert "did not finish answering in 0.2 s" in result.message


async def test_failures_name_their_cause(server, site, tmp_path):
    bad = await site({"/loop": redirects("/loop"), "/image": answers(body=b"", content_type="image/png")})
    for url, cause in [
        (f"{bad.url}/missing", "answered 404"),
        (f"{bad.url}/loop", "TooManyRedirects"),
        (f"{bad.url}/image", "is image/png"),
        ("http://unknown.test/", "Cannot reach unknown.test"),
        (tmp_path.as_uri(), "starts with http://"),
        ("http://[", "starts with http://"),
    ]:
        result = await call(server, "read_page", url=url)
        assert cause in result.message
        assert not (result.success or result.sources)


async def test_loopback_is_refused_by_default(host, site):
    private = await site({"/": ARTICLE})
    assert "not public" in (await call(await host(), "read_page", url=private.url)).message
    assert not private.asked


async def test_the_guard_holds_after_redirects_and_dns(server, site, names):
    private = await site({"/": ARTICLE}, "127.0.0.2")
    names["inner.test"] = "127.0.0.2"
    by_name = f"http://inner.test:{private.port}/"
    allowed = await site({"/address": redirects(private.url), "/name": redirects(by_name)})
    for url in (by_name, f"{allowed.url}/address", f"{allowed.url}/name"):
        assert "not public" in (await call(server, "read_page", url=url)).message
    assert not private.asked
