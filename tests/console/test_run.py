import json
import re

from playwright.async_api import expect

from segue import pb
from tests.console.team import ANSWER, TASK, button, node, region, run_id, run_is, run_task, send
from tests.support.provider import Reply, prompt_of


async def test_a_team_forms_works_and_answers(serve, visit, team):
    server = await serve(team.config())
    page = await visit(server, permissions=["clipboard-read", "clipboard-write"])
    team.replies["Compare."] = [Reply("The file wins.", input_tokens=1200)]
    planned, studied = team.hold("plan"), team.hold("Study Postgres.")

    await send(page, "Task", TASK)
    await expect(node(page, "Planner")).to_contain_text("Thinking")
    await expect(page.locator("[aria-current=step]")).to_have_text("Plan")
    planned.set()
    await expect(node(page, "SQLite scout")).to_contain_text("Done · swift-1")
    await expect(node(page, "Judge")).to_contain_text("Waiting")
    await expect(page.locator(".edge")).to_have_count(4)
    await expect(page.locator(".edge.flowing")).to_have_count(1)
    studied.set()
    await run_is(page, "Done")

    # 1,200 tokens in at $3 a million, and 3 out at $15.
    await expect(node(page, "Judge")).to_contain_text("1.2K tok · $0.00365")
    names = ["Planner", "SQLite scout", "Postgres scout", "Judge", "Synthesis"]
    await page.emulate_media(reduced_motion="reduce")  # a node may still be growing in
    planner, sqlite, postgres, judge, synthesis = [(await node(page, n).bounding_box())["x"] for n in names]
    assert planner < sqlite == postgres < judge < synthesis

    answer = region(page, "Answer")
    await expect(answer.get_by_role("heading", name="Choose SQLite")).to_be_visible()
    await expect(answer.locator("strong")).to_have_text("enough")
    await expect(answer).to_contain_text("one shop & its till")
    await expect(answer.get_by_role("cell")).to_have_text(["SQLite", "0", "Postgres", "1"])
    source = answer.get_by_role("list", name="Sources").get_by_role("link", name="Notes on SQLite")
    await expect(source).to_have_attribute("href", "https://example.com/notes")

    await button(answer, "Copy").click()
    await expect(button(answer, "Copied")).to_be_visible()
    assert await page.evaluate("navigator.clipboard.readText()") == ANSWER
    async with page.expect_download() as download:
        await button(answer, "Download").click()
    saved = (await (await download.value).path()).read_text()
    assert saved == f"{ANSWER}\n\n## Sources\n\n- Notes on SQLite, https://example.com/notes\n"


async def test_a_node_opens_its_output_prompt_reasoning_and_tools(serve, visit, team):
    page = await visit(await serve(team.config()))
    await run_task(page)
    await page.reload()  # all of it comes from the journal
    await node(page, "SQLite scout").click()
    agent = region(page, "Agent")

    await expect(agent).to_contain_text("researcher · primary/swift-1")
    await expect(region(agent, "output")).to_have_text("SQLite is one file.")
    await button(agent, "Reasoning").click()
    await expect(region(agent, "reasoning")).to_have_text("The notes will know.")
    await button(agent, "Tools (1)").click()
    await agent.get_by_text("look_up").click()
    await expect(agent).to_contain_text("Found: SQLite")
    await expect(agent).to_contain_text('"id": 9223372036854775807')
    await button(agent, "Prompt").click()
    await expect(agent).to_contain_text("You find facts.")
    await expect(agent).to_contain_text("Your part: Study SQLite.")

    await node(page, "Judge").click()
    await button(agent, "Postgres scout").click()
    await expect(agent.get_by_role("heading")).to_have_text("Postgres scout")


async def test_a_failover_shows_where_it_happened(serve, visit, team):
    page = await visit(await serve(team.config()))
    team.cut_postgres()
    await run_task(page)
    await page.reload()

    await expect(page.locator(".badge-failover")).to_have_count(1)
    await expect(node(page, "Postgres scout")).to_contain_text("steady-2")
    await node(page, "Postgres scout").click()
    text = region(page, "Agent").locator(".markdown")
    await expect(text).to_have_text(re.compile(r"^Postgres isprimary → backup \(cut\) a server\.$"))


async def test_the_timeline_has_bars_waits_and_markers(serve, visit, team):
    page = await visit(await serve(team.config()))
    team.cut_postgres()
    await run_task(page)
    await button(page, "Timeline").click()
    await page.reload()

    await expect(page.locator("button.lane")).to_have_count(5)
    await expect(node(page, "SQLite scout").locator(".marker-tool")).to_have_attribute(
        "title", re.compile("^look_up")
    )
    await expect(node(page, "Postgres scout").locator(".marker-failover")).to_have_count(1)
    tool = await node(page, "SQLite scout").locator(".working").bounding_box()
    wait = await node(page, "Judge").locator(".waiting").first.bounding_box()
    bar = await node(page, "Judge").locator(".thinking").bounding_box()
    assert wait["x"] <= tool["x"] < bar["x"]
    assert wait["width"] >= tool["width"] - 1


async def test_calls_are_allowed_and_denied_in_place(serve, visit, team):
    page = await visit(await serve(team.config()))
    calls = [("publish", {"title": "Draft"}), ("publish", {"title": "Final"})]
    team.replies["Study SQLite."] = [Reply(calls=calls), "It is out."]
    await send(page, "Task", TASK)
    await run_is(page, "Needs approval")
    await expect(node(page, "SQLite scout")).to_contain_text("Needs approval")

    draft, final = (page.locator(".approval", has_text=title) for title in ("Draft", "Final"))
    await draft.get_by_label("Reason for denying").fill("Too rough")
    await button(draft, "Deny").click()
    await button(final, "Allow").click()
    await run_is(page, "Done")
    told = prompt_of(team.asked["Study SQLite."][-1])
    assert "Too rough" in told
    assert "Published Final." in told
    assert "Published Draft." not in told


async def test_cancel_keeps_what_was_written(serve, visit, team):
    server = await serve(team.config())
    page = await visit(server)
    team.replies["synthesis"] = [Reply("Half an answer", hang_after=2)]
    await send(page, "Task", TASK)
    await expect(region(page, "Answer")).to_contain_text("Half an")
    await button(page, "Cancel").click()

    await run_is(page, "Cancelled")
    await expect(node(page, "Synthesis")).to_contain_text("Cancelled")
    await expect(region(page, "Answer")).to_contain_text("Unfinished answer")
    stored = await server.runs.get_run(pb.GetRunRequest(run_id=run_id(page)))
    assert stored.run.status == pb.RUN_STATUS_CANCELLED


async def test_a_follow_up_marks_recalled_agents(serve, visit, team):
    page = await visit(await serve(team.config()))
    await run_task(page)
    scribe = {"id": "scribe", "role": "writer", "task": "Write it up.", "depends_on": ["judge"]}
    team.replies |= {"plan": [json.dumps({"agents": [scribe]})], "Write it up.": ["Dear owner."]}
    await send(page, "Follow-up", "Put that in a letter.")

    await expect(region(page, "Answer")).to_contain_text("Dear owner.")
    await expect(node(page, "Judge")).to_contain_text("Recalled")
    await page.get_by_role("link", name=TASK).click()
    await expect(region(page, "Answer")).to_contain_text("Choose SQLite")


async def test_attached_files_reach_the_team_and_a_refused_draft_is_kept(serve, visit, team):
    page = await visit(await serve(team.config()))
    team.replies["Study SQLite."] = [Reply(calls=[("search_documents", {"query": "orders"})]), "Few orders."]
    files = [
        {"name": "shop.txt", "mimeType": "text/plain", "buffer": b"We take 40 orders a day."},
        {"name": "broken.pdf", "mimeType": "application/pdf", "buffer": b"\0\1\2"},
    ]
    await page.locator("input[type=file]").set_input_files(files)
    await send(page, "Task", TASK)
    await expect(page.get_by_role("alert")).to_contain_text("broken.pdf")

    await button(page, "Remove broken.pdf").click()
    await button(page, "Run").click()
    await run_is(page, "Done")
    assert "40 orders a day" in prompt_of(team.asked["Study SQLite."][-1])


async def test_failures_name_their_cause(serve, visit, team):
    page = await visit(await serve(team.config()))
    refusal = [Reply("The prompt is bad.", status=400)]
    team.replies["Study Postgres."] = refusal
    await run_task(page)
    await expect(page.get_by_text("Postgres scout failed, so its work is missing")).to_be_visible()
    await expect(node(page, "Postgres scout")).to_contain_text("Failed")

    team.replies = dict.fromkeys(team.replies, refusal)
    await send(page, "Follow-up", "Try again.")
    await run_is(page, "Failed")
    await expect(page.get_by_role("alert")).to_contain_text("The prompt is bad.")
