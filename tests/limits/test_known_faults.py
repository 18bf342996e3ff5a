"""Faults that users of similar programs have met, each played through a whole run."""

import asyncio

from prometheus_client import REGISTRY

from tests.support.provider import FakeProvider, Reply, prompt_of
from tests.support.runs import (
    asked,
    clerk,
    effects,
    events_of,
    member,
    run_of,
    team,
    tool_replies,
    turn,
    watch,
)

CHARGE = [("charge", {"card": "visa"})]


async def test_the_next_owner_finds_the_agent_that_is_ready(serve, provider, monkeypatch):
    """The first process stops in the gap between two agents."""
    provider.script = lambda body: f"{asked(body)} says."
    first, in_the_gap = await serve(), asyncio.Event()
    runner = first.node.parts["runner"]
    run_agent = runner.run_agent

    async def only_the_first(assignment, recorder):
        if provider.requests:
            in_the_gap.set()
            await asyncio.Event().wait()
        await run_agent(assignment, recorder)

    monkeypatch.setattr(runner, "run_agent", only_the_first)
    (started,) = await events_of(team(first, member("a"), member("b", "a")), until="started")
    await asyncio.wait_for(in_the_gap.wait(), 30)
    await first.stop()

    run = await run_of(watch(await serve(), started.run_id))
    assert [asked(body) for body in provider.requests] == ["a", "b", "synthesis"]
    assert run.output == "synthesis says."


async def test_a_backup_that_goes_on_with_the_text_has_its_calls_run(serve, provider, home):
    def backup_script(body):
        if tool_replies(body):
            return "Paid."
        free = body.get("tools") and body.get("tool_choice") != "none"
        return Reply(calls=CHARGE) if free and "I will charge" in prompt_of(body) else "Only prose."

    provider.plays(Reply("I will charge it now", cut_after=3), Reply(status=401))
    async with FakeProvider(backup_script) as backup:
        providers = {"first": provider.config(), "second": backup.config()}
        run = await run_of(turn(await serve(clerk() | {"providers": providers})))
    assert run.output.endswith("Paid.") and len(effects(home)) == 1


async def test_a_retry_after_a_charge_starts_from_the_stored_result(serve, provider, home):
    """This model charges again whenever it is shown no result."""

    def script(body):
        if not tool_replies(body):
            return Reply(calls=CHARGE)
        return Reply(status=500) if len(provider.requests) == 2 else "Paid."

    provider.script = script
    assert (await run_of(turn(await serve(clerk())))).output == "Paid."
    assert (len(effects(home)), tool_replies(provider.requests[-1])) == (1, ["charged visa"])


async def test_a_wildcard_in_a_users_id_matches_nobody_else(connect, each_database):
    client = await connect({"agents": {"clerk": {}}})
    owner = client.as_user("a-b")
    await owner.remember("The safe code is 1234.")
    await owner.respond("clerk", "Hi").result()
    for user in "a-b", "a_b", "a%", "A-B":
        other = client.as_user(user)
        found = [
            other.recall("safe code"),
            other.list_memories(),
            other.list_conversations(),
            other.list_runs(),
        ]
        assert [len(await each) for each in found] == [user == "a-b"] * 4


async def test_model_calls_of_many_users_and_keys_add_no_series(serve):
    server = await serve({"agents": {"clerk": {}}})

    async def label_values_after(users):
        for user in users:
            await run_of(turn(server.acting(await server.create_key(), user)))
        samples = (sample for metric in REGISTRY.collect() for sample in metric.samples)
        return {value for sample in samples for value in sample.labels.values()}

    before = await label_values_after(["first"])
    assert await label_values_after(map("user-{}".format, range(20))) == before
