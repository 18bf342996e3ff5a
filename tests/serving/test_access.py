"""Walks over every RPC in the descriptors."""

import re
from pathlib import Path

import pytest

from segue import errors, pb
from segue.channel import headers
from segue_services.core.caller import Caller, acting_as
from segue_services.serving.auth import peer_headers
from segue_services.serving.permissions import ROLES
from segue_services.serving.rpcs import RPCS
from tests.serving.support import BY_NAME, ask, call, events_of, worker_stream
from tests.support.servers import stubs

PROTOS = "".join(path.read_text() for path in (Path(__file__).parents[2] / "protos").rglob("*.proto"))
INTERNAL = set(re.findall(r"// Internal\..*\n(?: *//.*\n)* *rpc (\w+)", PROTOS))
MARK = "ann-only"
NO_WAIT = {"tools": {"worker_wait": 0}}


def test_the_table_of_roles_matches_the_protos():
    assert sorted(ROLES) == sorted(rpc.name for rpc in RPCS) == sorted(re.findall(r"rpc (\w+)\(", PROTOS))
    assert {name for name, roles in ROLES.items() if not roles} == INTERNAL


@pytest.mark.parametrize("key", ["", "wrong", "sg_" + "0" * 48, "a.b.c"])
async def test_every_rpc_needs_a_key(serve, key):
    server = await serve()
    for rpc in RPCS:
        with pytest.raises(errors.UnauthenticatedError):
            await call(server.acting(key), rpc)


async def test_each_role_is_refused_what_the_table_does_not_give_it(serve, sign_in):
    server = await serve({"server": {"jwt": sign_in.config()}, **NO_WAIT})
    keys = {role: await server.create_key(role=role) for role in ("operator", "client", "worker", "metrics")}
    for role, key in (*keys.items(), ("operator", server.api_key), ("end_user", sign_in.token())):
        refused = set()
        for rpc in RPCS:
            try:
                await call(server.acting(key), rpc)
            except errors.PermissionDeniedError:
                refused.add(rpc.name)
            except errors.SegueError as error:
                assert error.code in ("INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION"), rpc.name
        assert refused == {name for name, roles in ROLES.items() if role not in roles}, role


async def test_only_the_service_key_can_name_a_caller(serve):
    server = await serve(services=["memory"])
    listing = pb.ListMemoriesRequest()
    await server.acting(user="ann").memory.remember(pb.RememberRequest(memory=pb.Memory(text=MARK)))
    with acting_as(Caller(user="ann")):
        peer, pretender = (
            stubs(server.channel, "", peer_headers(k)) for k in (server.service_key, server.api_key)
        )
    assert (await peer.memory.list_memories(listing)).memories[0].text == MARK
    with pytest.raises(errors.ConfigError, match="SEGUE_SERVICE_KEY"):
        await pretender.memory.list_memories(listing)
    with pytest.raises(errors.UnauthenticatedError):
        await server.acting(server.service_key).memory.list_memories(listing)


@pytest.mark.parametrize("user", ["%ff", "a%00b", "x" * 201])
async def test_a_user_id_that_no_store_can_hold_is_refused(serve, user):
    server = await serve(services=["memory"])
    client = stubs(server.channel, "", (*headers(server.api_key), ("segue-user-id", user)))
    with pytest.raises(errors.InvalidRequestError, match="segue-user-id"):
        await client.memory.list_memories(pb.ListMemoriesRequest())


@pytest.mark.parametrize(("tenant", "user"), [("other", "ann"), ("other", ""), ("shop", "bob")])
async def test_anothers_ids_are_not_found(serve, store_config, provider, tenant, user):
    server = await serve({**store_config, **NO_WAIT})
    ann = server.acting(await server.create_key("shop", "operator"), "ann")
    stranger = server.acting(await server.create_key(tenant), user)
    await ann.runner.create_agent(pb.CreateAgentRequest(agent=pb.Agent(name="clerk", role="Tenant-wide.")))
    run = (await events_of(ann.runner.respond(ask(text=MARK, request_id="r"))))[-1].finished.run
    memory = (await ann.memory.remember(pb.RememberRequest(memory=pb.Memory(text=MARK)))).memory
    talk = {"conversation_id": run.conversation_id}
    first = (await ann.memory.list_messages(pb.ListMessagesRequest(**talk))).messages[0]

    users_own = {
        **{
            name: {"run_id": run.id}
            for name in ("GetRun", "WatchRun", "CancelRun", "ResumeRun", "ApproveTool")
        },
        "ListMessages": talk,
        "DeleteConversation": talk,
        "AppendMessages": {**talk, "after_id": first.id, "messages": [first]},
        "Forget": {"id": memory.id},
    }
    tenants_own = {
        **{name: {"name": "clerk"} for name in ("GetAgent", "UpdateAgentTools", "DeleteAgent")},
        "Respond": {"agent": "clerk", "message": ask().message},
        "CallTool": {"name": "look_up"},
    }
    users_lists = {
        "ListRuns": talk,
        "GetUsage": {"run_id": run.id},
        "ListUsageRecords": {"run_id": run.id},
        "ListConversations": {},
        "ListMemories": {},
        "Recall": {"query": MARK},
    }
    tenants_lists = {"ListAgents": {}, "ListTools": {"names": ["look_up"]}}
    makers = {"RunTask", "CreatePlan", "CreateAgent", "Connect", "Remember"}
    global_ones = {"Generate", "ListProviders", "CheckProvider", "SetProviderKey"}
    walked = {*users_own, *tenants_own, *users_lists, *tenants_lists, *makers, *global_ones}
    assert walked == BY_NAME.keys() - INTERNAL, "Say here whose data a new RPC reaches."

    def holds_something(replies):
        return re.search(r": \S", str(replies))  # any field with a value

    async with worker_stream(ann):
        for name, fields in (users_own | (tenants_own if tenant != "shop" else {})).items():
            with pytest.raises(errors.NotFoundError):
                await call(stranger, BY_NAME[name], **fields)
        for name, fields in (users_lists | (tenants_lists if tenant != "shop" else {})).items():
            assert holds_something(await call(ann, BY_NAME[name], **fields)), name
            try:
                assert not holds_something(await call(stranger, BY_NAME[name], **fields)), name
            except errors.NotFoundError:
                assert "run_id" in fields

    # A new run under her conversation's id and her request id is the stranger's own, and starts empty.
    provider.requests.clear()
    plan = pb.Plan(agents=[pb.PlanAgent(id="a", role="writer", task="Write.")])
    frames = await call(stranger, BY_NAME["RunTask"], task="Go on.", plan=plan, request_id="r", **talk)
    assert frames[-1].event.finished.run.status == pb.RUN_STATUS_DONE and frames[0].event.run_id != run.id
    assert MARK not in str(provider.requests)
    assert (await ann.runs.get_run(pb.GetRunRequest(run_id=run.id))).run == run
    assert len((await ann.memory.list_messages(pb.ListMessagesRequest(**talk))).messages) == 2


async def test_a_request_past_the_limit_is_refused(serve):
    server = await serve({"limits": {"request_bytes": 10_000}}, services=["memory"])
    await server.memory.list_memories(pb.ListMemoriesRequest())
    with pytest.raises(errors.LimitError, match=r"10,000 bytes of limits\.request_bytes"):
        await server.memory.recall(pb.RecallRequest(query="x" * 10_000))
    with pytest.raises(errors.LimitError):
        await server.memory.recall(pb.RecallRequest(query="x" * 10_000_000))


async def test_the_default_limit_is_far_above_grpcs_own(serve):
    server = await serve(services=["memory"])
    message = ask(text="x" * 6_000_000).message
    await call(server, BY_NAME["AppendMessages"], conversation_id="c", messages=[{"message": message}])
    (page,) = await call(server, BY_NAME["ListMessages"], conversation_id="c")
    assert page.messages[0].message == message
