"""A client that never reads holds up no run, and keeps none in memory."""

import weakref

import grpc

from segue import pb
from segue.channel import headers
from segue_services.core.messages import text_message
from segue_services.journal import reading
from segue_services.journal.cursor import Cursor
from tests.support.provider import Reply
from tests.support.servers import eventually

ANSWER = f" {'x' * 10_000}" * 100
# Without its probes, gRPC takes in no more for a client than its first window.
NARROW = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]


async def test_a_client_that_never_reads(serve, provider):
    provider.plays(Reply(ANSWER, pace=0.002))
    server = await serve({"agents": {"clerk": {}}})
    async with grpc.aio.insecure_channel(server.address, NARROW) as channel:
        respond = channel.unary_stream(
            "/segue.v1.AgentRunnerService/Respond",
            pb.RespondRequest.SerializeToString,
            pb.RespondResponse.FromString,
        )
        request = pb.RespondRequest(agent="clerk", message=text_message(pb.ROLE_USER, "Go."))
        unread = respond(request, metadata=headers(server.api_key))

        async def done():
            return (await server.runs.list_runs(pb.ListRunsRequest(statuses=[pb.RUN_STATUS_DONE]))).runs

        live = await eventually(lambda: server.node.parts["journal"].live)
        [(run, log)] = [(weakref.ref(run), run.log) for run in live.values()]
        await eventually(done)
        await eventually(lambda: run() is None and log.read(Cursor(1, log.position - 1)) is None)
        assert server.node.api.streams, "the stream must still be stuck"

        events = [reply.event async for reply in unread]
    assert "".join(event.text_delta.text for event in events) == ANSWER == events[-1].finished.run.output


async def test_a_stalled_watcher_of_a_long_run_holds_one_small_page(
    serve, provider, each_database, monkeypatch
):
    monkeypatch.setattr("segue_services.journal.upkeep.TEXT_BATCH_SECONDS", 0.02)
    provider.plays(Reply(ANSWER, pace=0.01))
    server = await serve({"agents": {"clerk": {}}})
    request = pb.RespondRequest(agent="clerk", message=text_message(pb.ROLE_USER, "Go."))
    events = [reply.event async for reply in server.runner.respond(request)]

    def pages(connection):
        entries, cursor = reading.page_after(connection, events[0].run_id, Cursor())
        while entries:
            yield [entry.event for entry in entries if entry.HasField("event")]
            entries, cursor = reading.page_after(connection, events[0].run_id, cursor)

    first, *later = await server.node.parts["journal"].db.read(lambda connection: list(pages(connection)))
    assert sum(event.ByteSize() for event in first) < len(ANSWER) / 3
    assert sum(later, first) == events
