import asyncio

from segue import pb
from segue_services.journal import dispatch, upkeep
from segue_services.journal.feed import CHUNK_BYTES, stream_key
from tests.support.provider import Reply, prompt_of
from tests.support.runs import clerk, events_of, folded, run_of, stored, turn, watch
from tests.support.servers import eventually
from tests.support.stores import Postgres


async def test_another_replica_gets_text_through_redis_before_it_is_stored(
    serve, provider, cluster, monkeypatch
):
    monkeypatch.setattr(upkeep, "TEXT_BATCH_SECONDS", 600)
    provider.plays(Reply("Live " * 5000, pace=0.01))
    owner, other = await serve(clerk() | cluster), await serve(clerk() | cluster)
    run_id = (await events_of(turn(owner, conversation_id="c"), until="started"))[0].run_id
    assert (await events_of(watch(other, run_id), until="text_delta"))[-1].text_delta.text.startswith("Live")
    assert (await stored(other, run_id)).output == ""

    redis = other.node.stores.redis
    assert await redis.exists(stream_key(run_id))
    await other.memory.delete_conversation(pb.DeleteConversationRequest(conversation_id="c"))
    await eventually(lambda: not owner.node.parts["journal"].live)
    assert not await redis.exists(stream_key(run_id))


async def test_the_watchers_of_other_replicas_runs_share_one_redis_connection(
    serve, provider, cluster, redis_server, monkeypatch
):
    monkeypatch.setattr(upkeep, "TEXT_BATCH_SECONDS", 600)  # so text can come only through Redis
    provider.script = lambda body: Reply(f"{prompt_of(body)[-2:]} " * 5000, pace=0.05)
    owner, other = await serve(clerk() | cluster), await serve(clerk() | cluster)
    runs = [(await events_of(turn(owner, f"{n:02}"), until="started"))[0].run_id for n in range(10)]
    texts = [""] * 60

    async def follow(number):
        async for response in watch(other, runs[number % 10]):
            texts[number] += response.event.text_delta.text

    watchers = [asyncio.create_task(follow(number)) for number in range(60)]
    await eventually(lambda: min(map(len, texts)) > 30)
    assert [set(text[:30].split()) for text in texts] == [{f"{number % 10:02}"} for number in range(60)]
    assert len(await other.node.stores.redis.client_list()) < 40  # most are Docket's
    for watcher in watchers:
        watcher.cancel()


async def test_a_large_event_is_read_from_sql_and_not_kept_in_redis(serve, provider, cluster):
    name = "x" * CHUNK_BYTES
    provider.plays(Reply(calls=[("look_up", {"name": name})], wait=0.5), Reply("word " * 20, pace=0.02))
    owner, other = await serve(clerk() | cluster), await serve(clerk() | cluster)
    run_id = (await events_of(turn(owner), until="started"))[0].run_id
    run = await run_of(watch(other, run_id))
    assert run.output == "word " * 20 and name in run.agents[0].tool_uses[0].call.arguments_json
    assert 0 < await other.node.stores.redis.memory_usage(stream_key(run_id), samples=0) < CHUNK_BYTES


async def test_approval_and_order_work_through_any_replica(serve, provider, cluster):
    provider.plays(Reply(calls=[("refund", {"card": "a"})]), "Refunded.", "Second.")
    owner, other = await serve(clerk() | cluster), await serve(clerk() | cluster)
    *_, asking = await events_of(turn(owner, conversation_id="c"), until="approval_request")
    second = (await events_of(turn(other, conversation_id="c"), until="started"))[0].run_id
    request = pb.ApproveToolRequest(run_id=asking.run_id, tool_use_id=asking.approval_request.id, allow=True)
    await other.runs.approve_tool(request)
    assert (await run_of(watch(other, asking.run_id))).output == "Refunded."
    assert (await run_of(watch(owner, second))).output == "Second."


async def test_losing_redis_loses_no_run_and_no_text(serve, provider, cluster, redis_server):
    provider.plays(Reply("word " * 200, pace=0.01))
    owner, other = await serve(clerk() | cluster), await serve(clerk() | cluster)
    run_id = (await events_of(turn(owner), until="text_delta"))[0].run_id
    watcher = asyncio.create_task(run_of(watch(other, run_id)))
    await events_of(watch(other, run_id), until="text_delta")
    redis_server.flush()
    await asyncio.sleep(0.3)
    redis_server.stop()
    assert (await watcher).output == "word " * 200

    provider.plays(Reply(wait=60), "Taken over.")
    run_id = (await events_of(turn(owner), until="model_call"))[0].run_id
    await eventually(lambda: provider.open_streams)
    await owner.stop()
    assert (await run_of(watch(other, run_id))).output == "Taken over."


async def test_sigterm_hands_runs_over_while_redis_is_silent(launch, serve, provider, cluster, redis_server):
    provider.plays(Reply(wait=60), "Taken over.")
    owner = await launch(cluster | {"runs": {"takeover_seconds": 600}})
    run_id = (await events_of(turn(owner), until="model_call"))[0].run_id
    await eventually(lambda: provider.open_streams and redis_server.command("KEYS", "*:workers"))
    redis_server.freeze()
    other = await serve(clerk() | cluster)
    assert await asyncio.wait_for(owner.terminate(), 30) == 0
    assert (await run_of(watch(other, run_id))).output == "Taken over."
    assert "Traceback" not in owner.output and '"docket' not in owner.output
    redis_server.stop()


async def test_hundreds_of_runs_are_offered_at_once_also_to_a_redis_that_lost_all(redis_server, monkeypatch):
    monkeypatch.setattr(dispatch, "OFFER_SECONDS", 60)
    taken, kind = [], pb.RUN_KIND_TEAM

    async def resume(run_id):
        taken.append(run_id)

    replica = dispatch.Dispatch(redis_server.url, resume)
    serving = asyncio.create_task(replica.serve(kind))
    assert await replica.requeue("first", kind)
    await eventually(lambda: taken)
    redis_server.stop()
    await asyncio.to_thread(redis_server.start)
    runs = [f"run_{number}" for number in range(200)]
    assert all(await asyncio.gather(*(replica.requeue(run_id, kind) for run_id in runs)))
    await eventually(lambda: set(taken) == {"first", *runs})
    serving.cancel()
    await asyncio.wait([serving])
    await replica.close()


async def test_a_run_rides_out_a_postgres_restart(serve, provider):
    provider.plays(Reply("word " * 50, pace=0.01))
    with Postgres() as postgres:
        server = await serve(clerk() | {"database_url": postgres.create_database()})
        stream = turn(server)
        events = [(await anext(stream)).event]
        await eventually(lambda: provider.open_streams)
        await asyncio.to_thread(postgres.stop)
        await eventually(lambda: not provider.open_streams)
        await asyncio.to_thread(postgres.start)
        events += await events_of(stream)
        run = await stored(server, events[0].run_id)
        await server.stop()
    assert (folded(events), run.output, len(provider.requests)) == (run, "word " * 50, 1)


async def test_processes_that_start_at_once_migrate_safely(launch, store_config):
    processes = await asyncio.gather(*(launch(store_config) for _ in range(3)))
    for process in processes:
        assert (await run_of(turn(process))).output == "Hello there."
