"""Conversations, through the socket."""

import base64

import pytest

from segue import pb
from segue.errors import InvalidRequestError, LimitError, NotFoundError
from segue_services.core.caller import Caller, acting_as
from segue_services.core.messages import text_of
from segue_services.memory.conformance import ODD_TEXT
from segue_services.memory.history import INTERRUPTED
from segue_services.memory.sql import SqlStore
from segue_services.memory.store import conversation_at
from tests.memory.conftest import append, recall, remember, said
from tests.support.provider import Reply
from tests.support.servers import eventually


def calling(*ids):
    parts = [pb.Part(tool_call=pb.ToolCall(id=id, name="look")) for id in ids]
    return pb.StoredMessage(message=pb.Message(role=pb.ROLE_ASSISTANT, parts=parts))


def replying(*ids):
    parts = [pb.Part(tool_reply=pb.ToolReply(call_id=id, name="look", text="seen")) for id in ids]
    return pb.StoredMessage(message=pb.Message(role=pb.ROLE_TOOL, parts=parts))


async def history(server, limit):
    request = pb.BeginTurnRequest(conversation_id="c", message=said("Next", id="next"), history_limit=limit)
    with acting_as(Caller()):
        return list((await server.node.parts["memory"].begin_turn(request)).history)


async def test_messages_are_paged_from_the_end_while_more_arrive(server):
    await append(server, "c", *(said(f"{n} {ODD_TEXT}") for n in range(5)))
    request, pages = pb.ListMessagesRequest(conversation_id="c", page_size=2), []
    while request.page_token or not pages:
        page = await server.memory.list_messages(request)
        pages.append([text_of(stored.message).removesuffix(f" {ODD_TEXT}") for stored in page.messages])
        assert all(stored.id and stored.time.seconds for stored in page.messages)
        request.page_token = page.next_page_token
        await append(server, "c", said("later"))
    assert pages == [["3", "4"], ["1", "2"], ["0"]]


async def test_a_page_of_large_messages_ends_early_and_none_is_lost(server):
    megabytes = {"a": 0, "b": 1, "c": 4, "d": 0, "e": 1, "f": 1, "g": 1, "h": 4}
    await append(server, "c", *(said("x" * (size << 20), id=id) for id, size in megabytes.items()))
    request, pages = pb.ListMessagesRequest(conversation_id="c"), []
    while request.page_token or not pages:
        page = await server.memory.list_messages(request)
        pages.append("".join(stored.id for stored in page.messages))
        request.page_token = page.next_page_token
    assert pages == ["h", "fg", "de", "c", "ab"]
    with acting_as(Caller()):
        read = await SqlStore(server.node.parts["stores"].db).messages("c", "", 100)
    assert [stored.id for stored in read] == ["g", "h"]


async def test_conversations_are_paged_with_their_last_message(server):
    for id in "abca":
        await append(server, id, said(id * 300, agent="clerk"))
    first = await server.memory.list_conversations(pb.ListConversationsRequest(page_size=2))
    rest = await server.memory.list_conversations(
        pb.ListConversationsRequest(page_token=first.next_page_token)
    )
    listed = [(c.id, c.agent, c.last_text) for c in (*first.conversations, *rest.conversations)]
    assert listed == [(id, "clerk", id * 200) for id in "acb"]
    assert not rest.next_page_token


async def test_a_call_and_its_result_are_kept_or_dropped_together(server):
    stored = [said("Look"), calling("a"), replying("a"), said("Done", pb.ROLE_ASSISTANT)]
    await append(server, "c", *stored)
    assert await history(server, 2) == [stored[3].message]
    assert await history(server, 3) == [each.message for each in stored[1:]]


async def test_a_call_left_open_is_given_a_result(server):
    await append(server, "c", calling("a", "b"), replying("a"), said("Hello?"), calling("c"))
    replies = [p.tool_reply for m in await history(server, 10) for p in m.parts if p.HasField("tool_reply")]
    assert [(r.call_id, r.text) for r in replies] == [("a", "seen"), ("b", INTERRUPTED), ("c", INTERRUPTED)]


async def test_another_user_or_tenant_finds_nothing(server):
    owner = server.acting(user="a_b")
    await append(owner, "c", said("Mine", id="m"))
    memory = await remember(owner, "The safe code is 1234.")
    for other in (server, server.acting(user="a-b"), server.acting(await server.create_key("acme"), "a_b")):
        assert await recall(other, "safe code") == []
        for call in (
            other.memory.list_messages(pb.ListMessagesRequest(conversation_id="c")),
            other.memory.delete_conversation(pb.DeleteConversationRequest(conversation_id="c")),
            other.memory.forget(pb.ForgetRequest(id=memory.id)),
            append(other, "c", said("Theirs"), after_id="m"),
        ):
            with pytest.raises(NotFoundError):
                await call
    assert await recall(owner, "safe code") == [memory.text]


async def test_bad_requests_name_their_fault(server):
    def token(text):
        return base64.urlsafe_b64encode(text.encode()).decode()

    memory = server.memory
    for call, cause in (
        (append(server, "", said("Hi")), "conversation_id is required"),
        (append(server, "c\0", said("Hi")), "control characters"),
        (append(server, "c", said("Hi", id="x" * 201)), "at most 200"),
        (append(server, "c", pb.StoredMessage()), "needs its `message`"),
        (append(server, "c", said("Hi", time={"seconds": 2**62})), "valid time"),
        (remember(server, " \n"), "needs text"),
        (remember(server, "Hi", importance=float("nan")), "from 0 to 1"),
        (recall(server, "Hi", limit=-1), "negative"),
        (memory.list_memories(pb.ListMemoriesRequest(page_token="?")), "page_token"),
        (memory.list_memories(pb.ListMemoriesRequest(page_token=token(r'[1,"\u0000"]'))), "page_token"),
    ):
        with pytest.raises(InvalidRequestError, match=cause):
            await call
    for call in (remember(server, "é" * 10_001), append(server, "c", *[said("Hi")] * 10_001)):
        with pytest.raises(LimitError):
            await call


async def test_deleting_stops_live_and_waiting_runs_and_nothing_comes_back(serve, provider, store_config):
    provider.plays(Reply("One two three", hang_after=1))
    server = await serve({**store_config, "agents": {"clerk": {}}})
    request = pb.RespondRequest(agent="clerk", conversation_id="c", message=said("Hi").message)
    streams = [server.runner.respond(request) for _ in range(2)]
    for stream in streams:
        await anext(stream)
    await eventually(lambda: provider.open_streams)
    await remember(server, "A derived fact.", conversation_id="c")

    await server.memory.delete_conversation(pb.DeleteConversationRequest(conversation_id="c"))

    await eventually(lambda: not provider.open_streams)
    for stream in streams:
        with pytest.raises(NotFoundError):
            async for _ in stream:
                pass
    with pytest.raises(NotFoundError):
        await remember(server, "A late fact.", conversation_id="c")
    assert not (await server.runs.list_runs(pb.ListRunsRequest())).runs
    assert not (await server.memory.list_conversations(pb.ListConversationsRequest())).conversations
    assert not (await server.memory.list_memories(pb.ListMemoriesRequest())).memories


async def test_a_deleted_run_cannot_bring_its_conversation_back(server):
    request = pb.BeginTurnRequest(conversation_id="c", message=said("Late"))
    with acting_as(Caller(run_id="run_deleted")), pytest.raises(NotFoundError):
        await server.node.parts["memory"].begin_turn(request)
    assert not (await server.memory.list_conversations(pb.ListConversationsRequest())).conversations


async def test_the_database_file_keeps_no_metadata_and_nothing_deleted(serve, home):
    server = await serve(services=["memory"])
    await append(server, "kept", said("Marmalade", metadata={"token": "s3cret"}))
    await append(server, "gone", said("Quince"))
    await remember(server, "quince", conversation_id="gone")
    await server.memory.delete_conversation(pb.DeleteConversationRequest(conversation_id="gone"))
    await server.stop()
    files = b"".join(path.read_bytes() for path in home.glob("segue.db*")).lower()
    assert b"marmalade" in files
    assert b"quinc" not in files and b"s3cret" not in files


def test_a_system_message_is_never_a_conversations_preview():
    note = pb.StoredMessage(message=pb.Message(role=pb.ROLE_SYSTEM, parts=[pb.Part(text="For staff only.")]))
    assert conversation_at("c", note).last_text == ""
