import asyncio
import sqlite3
from contextlib import closing

import pytest

from segue import errors, pb
from segue_services.store.tables.documents import documents
from tests.support.provider import FakeProvider, Reply, prompt_of
from tests.support.runs import (
    agents_of,
    asked,
    clerk,
    events_of,
    folded,
    member,
    notices_of,
    run_of,
    team,
    watch,
    written_plan,
)
from tests.support.servers import eventually

pytestmark = pytest.mark.usefixtures("each_database")


def prompts_for(provider, who):
    return [prompt_of(body) for body in provider.requests if asked(body) == who]


def playing(**replies):
    """Each agent says `<id> says.`, unless it is given a reply."""
    return lambda body: replies.get(asked(body), f"{asked(body)} says.")


async def test_a_task_is_planned_run_and_joined(serve, provider):
    provider.script = playing(planner=written_plan(("a",), ("b", "a")))
    events = await events_of(team(await serve()))
    run = events[-1].finished.run
    assert [event.phase.phase for event in events if event.HasField("phase")] == [
        pb.PHASE_PLANNING,
        pb.PHASE_EXECUTING,
        pb.PHASE_SYNTHESIZING,
        pb.PHASE_DONE,
    ]
    assert list(agents_of(run)) == ["@planner", "a", "b", "@synthesis"]
    assert run.output == "synthesis says."
    assert run.usage.input_tokens == sum(agent.usage.input_tokens for agent in run.agents) == 40
    assert all(
        text in prompts_for(provider, "b")[0] for text in ("The task.", "do-b.", "a says.", "Today is 20")
    )
    assert [(e.agent_id, *e.handoff.from_agent_ids) for e in events if e.HasField("handoff")] == [
        ("b", "a"),
        ("@synthesis", "a", "b"),
    ]


async def test_one_agent_needs_no_synthesis(serve, provider):
    provider.script = playing()
    assert (await run_of(team(await serve(), member("a")))).output == "a says."
    assert len(provider.requests) == 1


async def test_an_agent_waits_for_its_own_dependencies_only_and_a_join_runs_once(serve, provider):
    next_ran = asyncio.Event()

    async def script(body):
        if asked(body) == "next":
            next_ran.set()
        if asked(body) == "slow":
            await next_ran.wait()
        return f"{asked(body)} says."

    provider.script = script
    plan = member("fast"), member("slow"), member("next", "fast"), member("join", "next", "slow")
    await run_of(team(await serve(), *plan))
    [joined] = prompts_for(provider, "join")
    assert "next says." in joined and "slow says." in joined


@pytest.mark.parametrize(
    ("members", "error", "words"),
    [
        ([member("a", "b"), member("b", "a")], errors.InvalidRequestError, "cycle: a > b > a"),
        ([member("a", "ghost")], errors.InvalidRequestError, "ghost"),
        ([member("a"), member("a")], errors.InvalidRequestError, "two agents"),
        ([member("@synthesis")], errors.InvalidRequestError, "no @"),
        ([member("a", role="wizard")], errors.InvalidRequestError, "The roles are"),
        ([member(str(n)) for n in range(1001)], errors.LimitError, "1,000"),
    ],
)
async def test_a_bad_plan_is_refused_before_any_model_call(serve, provider, members, error, words):
    with pytest.raises(error, match=words):
        await events_of(team(await serve(), *members))
    assert not provider.requests


async def test_a_written_plan_is_repaired(serve, provider):
    provider.script = playing(planner=f"```json\n{written_plan(('a', 'b', 'ghost'), ('b', 'a'))}\n```")
    run = await run_of(team(await serve()))
    assert [(agent.id, *agent.depends_on) for agent in run.plan.agents] == [("a",), ("b", "a")]
    assert (notices_of(run), len(prompts_for(provider, "planner"))) == (["plan_repaired"], 1)


async def test_after_two_more_tries_one_agent_takes_the_task(serve, provider):
    provider.script = lambda body: "I would rather not." if asked(body) == "planner" else "Solo."
    run = await run_of(team(await serve()))
    assert (run.output, notices_of(run), len(prompts_for(provider, "planner"))) == (
        "Solo.",
        ["plan_replaced"],
        3,
    )


async def test_a_plan_can_be_written_without_running_it(serve, provider):
    provider.script = playing(planner=written_plan(("a",), ("b", "a")))
    server = await serve()
    written = await server.planner.create_plan(pb.CreatePlanRequest(task="The task."))
    assert (len(provider.requests), written.usage.input_tokens) == (1, 10)
    assert (await run_of(team(server, *written.plan.agents))).output == "synthesis says."


@pytest.mark.parametrize("request_id", ["", "mine"])
async def test_planning_stops_with_its_caller_unless_a_retry_can_fetch_it(serve, provider, request_id):
    go_on = asyncio.Event()

    async def script(body):
        await go_on.wait()
        return written_plan(("a",))

    provider.script = script
    server, request = await serve(), pb.CreatePlanRequest(task="The task.", request_id=request_id)
    call = asyncio.ensure_future(server.planner.create_plan(request))
    await eventually(lambda: provider.open_streams)
    call.cancel()
    (run,) = (await server.runs.list_runs(pb.ListRunsRequest())).runs
    if request_id:
        retry = asyncio.ensure_future(server.planner.create_plan(request))
        await asyncio.sleep(0.2)
        go_on.set()
        assert ((await retry).plan.agents[0].id, len(provider.requests)) == ("a", 1)
    else:
        assert (await run_of(watch(server, run.id))).status == pb.RUN_STATUS_CANCELLED
        await eventually(lambda: not provider.open_streams)


async def test_planning_stops_when_its_caller_leaves_during_the_first_commit(serve, provider, home):
    provider.plays(Reply(wait=60))
    server = await serve()
    with closing(sqlite3.connect(home / "segue.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(server.planner.create_plan(pb.CreatePlanRequest(task="The task.")), 0.5)
        await asyncio.sleep(0.2)

    async def cancelled():
        return (await server.runs.list_runs(pb.ListRunsRequest(statuses=[pb.RUN_STATUS_CANCELLED]))).runs

    await eventually(cancelled, seconds=20)


async def test_the_default_role_stays_when_a_tool_that_it_needs_is_missing(serve):
    analyst = {"description": "Counts.", "prompt": "Count.", "needs": ["abacus"]}
    run = await run_of(team(await serve({"roles": {"analyst": analyst}}), member("a", role="")))
    assert run.status == pb.RUN_STATUS_DONE


async def test_the_team_goes_on_without_a_failed_agent(serve, provider):
    provider.script = playing(a=Reply(status=400))
    run = await run_of(team(await serve(), member("a"), member("b", "a")))
    assert (run.status, notices_of(run)) == (pb.RUN_STATUS_DONE, ["agent_failed"])
    assert agents_of(run)["a"].status == pb.AGENT_STATUS_ERROR
    assert "MISSING" in prompts_for(provider, "b")[0] and "MISSING" in prompts_for(provider, "synthesis")[0]


async def test_a_run_fails_when_nothing_succeeded(serve, provider):
    provider.plays(Reply(status=401))
    run = await run_of(team(await serve(), member("a"), member("b")))
    assert (run.phase, run.error.reason) == (pb.PHASE_ERROR, pb.ERROR_REASON_PROVIDER)
    assert not prompts_for(provider, "synthesis")


async def test_work_too_long_for_the_next_model_is_condensed(serve, provider):
    provider.script = playing(a="fact " * 2000 + "LAST", condenser="GIST")
    server = await serve({"providers": {"fake": provider.config(context_tokens=2000)}})
    run = await run_of(team(server, member("a"), member("b", "a")))
    assert "GIST" in prompts_for(provider, "b")[0]
    assert any("LAST" in prompt for prompt in prompts_for(provider, "condenser"))
    assert set(notices_of(run)) == {"condensed"}


async def test_a_reviewer_sends_work_back_once(serve, provider):
    def script(body):
        if asked(body) == "a":
            return "second draft" if "Add figures" in prompt_of(body) else "first draft"
        return "REDO: a - it is thin.\nAdd figures." if asked(body) == "r" else "Final."

    provider.script = script
    run = await run_of(team(await serve(), member("a"), member("r", "a", role="reviewer")))
    assert [asked(body) for body in provider.requests] == ["a", "r", "a", "synthesis"]
    assert (agents_of(run)["a@r"].output, notices_of(run)) == ("second draft", ["sent_back"])
    [joined] = prompts_for(provider, "synthesis")
    assert "second draft" in joined and "first draft" not in joined


async def test_the_planner_is_offered_new_roles_the_users_agents_and_providers(serve, provider):
    plan = '{"agents": [{"id": "a", "role": "poet", "task": "do-a.", "provider": "second"}, '
    plan += '{"id": "b", "role": "clerk", "task": "do-b."}]}'
    provider.script = playing(planner=plan)
    async with FakeProvider(playing()) as second:
        roles = {"poet": {"description": "Writes verse.", "prompt": "You rhyme."}}
        providers = {"fake": provider.config(), "second": second.config()}
        run = await run_of(team(await serve(clerk() | {"roles": roles, "providers": providers})))
        assert prompts_for(second, "a")[0].startswith("You rhyme.")
    [offer] = prompts_for(provider, "planner")
    assert all(
        text in offer for text in ("poet: Writes verse.", "clerk: Keeps notes. Tools: charge", "fake, second")
    )
    assert prompts_for(provider, "b")[0].startswith("You are clerk.")
    assert [agent.provider for agent in run.agents] == ["fake", "second", "fake", "fake"]


async def test_allowed_providers_bind_planning_agents_and_synthesis(serve, provider):
    async with FakeProvider(playing(planner=written_plan(("a",), ("b",)))) as second:
        server = await serve({"providers": {"fake": provider.config(), "second": second.config()}})
        await run_of(team(server, allowed_providers=["second"]))
    assert (len(provider.requests), len(second.requests)) == (0, 4)


async def test_a_follow_up_recalls_earlier_agents_after_a_restart(serve, provider):
    provider.script = playing(planner=written_plan(("c", "a")))
    server = await serve()
    await run_of(team(server, member("a"), member("b"), conversation_id="talk"))
    await server.stop()
    provider.requests.clear()
    run = await run_of(team(await serve(), task="And then?", conversation_id="talk"))
    assert [asked(body) for body in provider.requests] == ["planner", "c"]
    assert "- a (writer): do-a." in prompts_for(provider, "planner")[0]
    assert "a says." in prompts_for(provider, "c")[0]
    recalled = agents_of(run)["a"]
    assert (recalled.status, recalled.output, run.output) == (pb.AGENT_STATUS_RECALLED, "a says.", "c says.")
    assert "b" not in agents_of(run)


async def test_findings_come_back_dated_unless_the_run_is_fresh(serve, provider):
    provider.plays("Vanadium batteries last decades.", "Later.")
    server = await serve()
    first = await run_of(team(server, member("a"), task="How long do vanadium batteries last?"))
    await run_of(team(server, member("a"), task="Are vanadium batteries worth it?", fresh=True))
    await run_of(team(server, member("a"), task="Are vanadium batteries worth it?"))
    _, fresh, recalling = map(prompt_of, provider.requests)
    assert "last decades" not in fresh
    assert "last decades" in recalling and f"({first.start_time.ToDatetime().date()}; " in recalling


async def test_without_a_search_key_everyone_is_told(serve, provider):
    plan = '{"agents": [{"id": "a", "role": "researcher", "task": "do-a."}]}'
    provider.script = playing(planner=plan, a="See [a study](https://example.com/made-up).")
    run = await run_of(team(await serve()))
    assert "Web search is off" in prompts_for(provider, "planner")[0]
    assert "You cannot search the web" in prompts_for(provider, "a")[0]
    assert (run.output, notices_of(run)) == ("See a study.", ["no_search", "sources_removed"])


async def test_an_answer_cites_the_users_document_by_file_and_page(serve, provider):
    provider.plays(Reply(calls=[("search_documents", {"query": "warranty"})]), "Two years (terms.txt, p. 1).")
    files = [pb.File(name="terms.txt", data=b"The warranty lasts two years.")]
    run = await run_of(team(await serve(), member("a"), files=files))
    assert "warranty lasts two years" in prompt_of(provider.requests[1])
    assert list(run.sources) == [pb.Source(title="terms.txt", page=1)]


async def test_when_only_the_synthesis_fails_the_answer_is_the_agents_work(serve, provider):
    provider.script = playing(synthesis=Reply(status=400))
    run = await run_of(team(await serve(), member("a"), member("b")))
    assert (run.status, notices_of(run)) == (pb.RUN_STATUS_DONE, ["agent_failed"])
    assert "a says." in run.output and "b says." in run.output


async def test_a_failed_condenser_closes_its_siblings(serve, provider):
    async def script(body):
        if asked(body) == "condenser" and "LAST" in prompt_of(body):
            await eventually(lambda: provider.open_streams > 1)
            return Reply(status=400)
        return playing(a="fact " * 2000 + "LAST", condenser=Reply("a b c", hang_after=1))(body)

    provider.script = script
    server = await serve({"providers": {"fake": provider.config(context_tokens=2000)}})
    events = await events_of(team(server, member("a"), member("b", "a")))
    synthesis = next(index for index, event in enumerate(events) if event.agent_id == "@synthesis")
    helpers = [agent for agent in folded(events[:synthesis]).agents if agent.info.parent_id == "b"]
    assert {agent.status for agent in helpers} == {pb.AGENT_STATUS_ERROR, pb.AGENT_STATUS_CANCELLED}


async def test_cancelling_the_deepest_plan_closes_every_stream(serve, provider):
    provider.plays(Reply(wait=600))
    server = await serve()
    chain = [member(f"n{n}", f"n{n + 1}") for n in range(995)]
    [started] = await events_of(
        team(server, *chain, *(member(f"n{n}") for n in range(995, 1000))), until="started"
    )
    await eventually(lambda: provider.open_streams == 5)
    await server.runs.cancel_run(pb.CancelRunRequest(run_id=started.run_id))
    await eventually(lambda: provider.open_streams == 0)


async def test_retries_and_refusals_leave_no_copy_of_the_files(serve, provider):
    server = await serve()
    files = [pb.File(name="a.txt", data=b"Private.")]
    runs = await asyncio.gather(
        *(run_of(team(server, member("a"), files=files, request_id="r")) for _ in "12")
    )
    with pytest.raises(errors.InvalidRequestError):
        await run_of(team(server, member("a"), files=files, budget=pb.Budget(max_tokens=-1)))
    with pytest.raises(errors.AlreadyExistsError):
        await server.planner.create_plan(pb.CreatePlanRequest(task="Other.", request_id="r"))
    kept = await server.node.stores.db.read(lambda connection: connection.execute(documents.select()).all())
    assert [row.conversation_id for row in kept] == [runs[0].conversation_id]
