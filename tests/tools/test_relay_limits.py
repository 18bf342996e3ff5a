"""Calls to another replica's worker, where Redis sets limits or is away."""

import asyncio
from functools import partial

import pytest

import segue
from segue_services.toolhost.workers import cluster
from tests.support.servers import eventually
from tests.tools.support import call
from tests.tools.test_workers import says, worker_of, workers_of


@pytest.fixture
def replica(host, redis_url):
    return partial(host, {"redis_url": redis_url})


async def test_calls_results_and_rosters_may_pass_what_redis_buffers_for_a_subscriber(replica, redis_server):
    redis_server.command("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0")  # 32 MiB by default
    near, far, text = await replica(), await replica(), "x" * 3_000_000

    def wordy() -> None: ...

    wordy.__doc__ = "y" * 800_000
    wordy = segue.tool(wordy)
    async with worker_of(near), worker_of(near, wordy), worker_of(near, wordy):
        await eventually(lambda: has_workers(far, 3))
        results = await asyncio.gather(*(call(far, "echo", text=text, times=n) for n in (1, 2, 3)))
        assert [len(result.message) for result in results] == [len(text) * n for n in (1, 2, 3)]
    assert not redis_server.command("KEYS", "segue:parcel:*call*")


async def has_workers(server, count):
    return len(await workers_of(server)) == count


async def test_without_redis_a_call_goes_to_a_near_worker_or_is_known_not_to_have_run(
    replica, redis_server, monkeypatch
):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.5)
    one, other = await replica(), await replica()
    async with worker_of(one, says("far")):
        async with worker_of(other, says("near")):
            await eventually(lambda: has_workers(other, 2))
            await asyncio.to_thread(redis_server.stop)
            await asyncio.sleep(0.2)
            assert {(await call(other, "say")).message for _ in range(4)} == {"near"}
            assert await has_workers(other, 2)
        result = await call(other, "say")
        assert "did not run" in result.message and not result.outcome_unknown
        await asyncio.to_thread(redis_server.start)
        await eventually(lambda: has_workers(other, 1))
        assert (await call(other, "say")).message == "far"
