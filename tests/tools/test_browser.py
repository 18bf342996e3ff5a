"""The browser tools in real Chromium, on sites that the tests start."""

import asyncio
import os
import re

import psutil
from aiohttp import web

from segue import pb
from segue_services.core.caller import Caller, acting_as
from segue_services.toolhost.web import chromium
from tests.support.provider import Reply
from tests.support.runs import events_of, member, run_of, team, tool_replies
from tests.support.servers import eventually
from tests.tools.support import call, needs_browser, redirects, ref

pytestmark = needs_browser

WEB = {"allow": ["127.0.0.1"], "timeout": 60}
FORM = """<title>Sign up</title><form method="post" action="/join">
<label>Name <input name="name"></label>
<label>Plan <select name="plan"><option>Free</option><option value="p">Paid</option></select></label>
<button>Join</button></form>"""


def chromium_runs():
    try:
        return any("chrom" in child.name() for child in psutil.Process().children(recursive=True))
    except psutil.NoSuchProcess:
        return True


async def join(request):
    form = await request.post()
    response = web.Response(
        text=f"<h1>Welcome {form['name']}, plan {form['plan']}</h1>", content_type="text/html"
    )
    response.set_cookie("member", "yes")
    return response


async def cookies(request):
    return web.Response(text=f"Cookies: {sorted(request.cookies)}")


async def release(server, agent_id):
    with acting_as(Caller()):
        await server.node.parts["toolhost"].release_tools(pb.ReleaseToolsRequest(agent_id=agent_id))


async def test_each_agent_has_a_context_of_its_own_until_it_is_released(host, site):
    club, server = await site({"/": FORM, "/join": join, "/cookies": cookies}), await host(web=WEB)
    ann, bob = pb.ToolContext(agent_id="ann"), pb.ToolContext(agent_id="bob")
    assert "browser_navigate first" in (await call(server, "browser_read", ann)).message

    page = await call(server, "browser_navigate", ann, url=club.url)
    assert list(page.sources) == [pb.Source(title="Sign up", url=f"{club.url}/")]
    assert "no element e99" in (await call(server, "browser_click", ann, ref="e99")).message
    await call(server, "browser_fill", ann, ref=ref(page.message, "combobox"), text="Paid")
    await call(server, "browser_fill", ann, ref=ref(page.message, "textbox"), text="Åsa", submit=True)
    assert (await call(server, "browser_read", ann)).message.endswith("Welcome Åsa, plan p")
    assert "['member']" in (await call(server, "browser_navigate", ann, url=f"{club.url}/cookies")).message
    assert "[]" in (await call(server, "browser_navigate", bob, url=f"{club.url}/cookies")).message
    assert not (await call(server.acting(user="eve"), "browser_read", ann)).success

    await release(server, "ann")
    assert not (await call(server, "browser_read", ann)).success
    assert (await call(server, "browser_read", bob)).success
    main = next(p for p in psutil.Process().children(recursive=True) if "--disable-quic" in str(p.cmdline()))
    assert ("--no-sandbox" in str(main.cmdline())) == (os.geteuid() == 0)
    await release(server, "bob")
    await eventually(lambda: not chromium_runs())


async def test_the_guard_covers_every_request(host, site, names, tmp_path):
    private = await site({"/": "Private"}, "127.0.0.2")
    names["inner.test"] = "127.0.0.2"
    url, by_name = private.url, f"http://inner.test:{private.port}"
    page = f"""<img src="{url}/image"><iframe src="{by_name}/frame"></iframe>
    <a href="{url}" target="_blank">In</a>
    <script>Promise.allSettled([
      fetch("{url}/fetch"), fetch("/hop"),
      new Promise(done => new WebSocket("ws://127.0.0.2:{private.port}/socket").onerror = done),
      new Promise(done => new Worker("/worker.js").onmessage = done),
    ]).then(() => fetch("/tried"))</script>"""

    async def worker(request):
        return web.Response(
            text=f"fetch('{url}/worker').catch(() => postMessage(1))", content_type="text/javascript"
        )

    allowed = await site({"/": page, "/hop": redirects(url), "/worker.js": worker})
    server = await host(web=WEB)
    snapshot = (await call(server, "browser_navigate", url=allowed.url)).message
    await eventually(lambda: "/tried" in allowed.asked)
    assert "not public" in (await call(server, "browser_click", ref=ref(snapshot, "link"))).message
    for target in (url, by_name, f"{allowed.url}/hop"):
        assert "not public" in (await call(server, "browser_navigate", url=target)).message
    assert "starts with http" in (await call(server, "browser_navigate", url=tmp_path.as_uri())).message
    assert not private.asked
    assert (await call(server, "browser_navigate", url=allowed.url)).success


async def test_an_endless_page_is_cut_and_an_idle_context_closed(host, site):
    async def endless(request):
        response = web.StreamResponse(headers={"content-type": "text/html"})
        await response.prepare(request)
        while True:
            await response.write(b"<!--" + b"x" * 10_000 + b"-->")

    pit = await site({"/": endless})
    server = await host(web=WEB | {"page_bytes": 100_000, "timeout": 5}, browser={"idle_seconds": 0.5})
    assert "passed 100000 bytes" in (await call(server, "browser_navigate", url=pit.url)).message
    await eventually(lambda: not chromium_runs())


async def test_only_a_click_opens_a_window(host, site):
    page = """<script>for (let n = 0; n < 20; n++) open("/advert")</script>
    <button onclick="window.open('/wanted')">Open</button>"""
    shop, server = await site({"/": page, "/wanted": "Wanted"}), await host(web=WEB)
    snapshot = (await call(server, "browser_navigate", url=shop.url)).message
    await call(server, "browser_click", ref=ref(snapshot, "button"))
    await eventually(lambda: "/wanted" in shop.asked)
    assert shop.asked.count("/advert") <= 1


async def test_one_tenant_cannot_hold_every_context(host, site, monkeypatch):
    monkeypatch.setattr(chromium, "WAIT_SECONDS", 0.1)
    club, server = await site({"/": FORM}), await host(web=WEB, browser={"contexts": 2})
    assert (await call(server, "browser_navigate", url=club.url)).success
    second = await call(server, "browser_navigate", pb.ToolContext(agent_id="second"), url=club.url)
    assert (second.error.reason, second.outcome_unknown) == (pb.ERROR_REASON_LIMIT, False)
    acme = server.acting(key=await server.create_key("acme"))
    assert (await call(acme, "browser_navigate", url=club.url)).success


async def test_on_a_cluster_any_replica_reaches_the_agents_page(host, site, redis_url, postgres_url):
    club, cluster = (
        await site({"/": FORM, "/join": join}),
        {"redis_url": redis_url, "database_url": postgres_url},
    )
    near, far = await host(cluster, web=WEB), await host(cluster, web=WEB)
    page = await call(near, "browser_navigate", url=club.url)
    assert "Welcome" in (await call(far, "browser_click", ref=ref(page.message, "button"))).message
    await release(far, "")
    await eventually(lambda: not chromium_runs())


async def test_the_browser_agent_fills_and_submits_a_form(serve, provider, site):
    def browser_agent(body):
        match tool_replies(body):
            case []:
                return Reply(calls=[("browser_navigate", {"url": club.url})])
            case [page]:
                return Reply(calls=[("browser_fill", {"ref": ref(page, "textbox"), "text": "Ann"})])
            case [page, _]:
                return Reply(calls=[("browser_click", {"ref": ref(page, "button")})])
            case [*_, page]:
                return re.search("Welcome.*Free", page)[0]

    club, provider.script = await site({"/": FORM, "/join": join}), browser_agent
    run = await run_of(team(await serve({"tools": {"web": WEB}}), member("a", role="browser")))
    assert run.output.startswith("Welcome Ann, plan Free")
    await eventually(lambda: not chromium_runs())


async def test_cancelling_a_run_closes_its_context(serve, provider, site):
    silent = await site({"/": lambda request: asyncio.Event().wait()})
    provider.plays(Reply(calls=[("browser_navigate", {"url": silent.url})]))
    server = await serve({"tools": {"web": WEB}})
    events = await events_of(team(server, member("a", role="browser")), until="tool_call")
    await eventually(lambda: silent.asked)
    await server.runs.cancel_run(pb.CancelRunRequest(run_id=events[0].run_id))
    await eventually(lambda: not chromium_runs())
