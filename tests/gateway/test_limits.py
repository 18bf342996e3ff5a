"""Concurrency limits and provider health, in one process and across replicas."""

import asyncio

import pytest
from prometheus_client import REGISTRY

from segue import pb
from segue_services.config import Config
from segue_services.gateway.cluster import Cluster
from segue_services.gateway.slots import Slots
from segue_services.store import open_stores
from tests.gateway.support import ask, refuses, user
from tests.support.provider import Reply, prompt_of
from tests.support.servers import eventually


def watch_peak(provider):
    """Fills with the number of requests that were being answered as each one came."""
    seen, live = [], []

    async def script(body):
        live.append(None)
        seen.append(len(live))
        await asyncio.sleep(0.03)
        live.pop()
        return Reply("Done.")

    provider.script = script
    return seen


async def test_calls_queue_at_the_limit(start, provider):
    seen = watch_peak(provider)
    gateway = (await start({"fake": provider.config(max_concurrency=3)})).gateway
    answers = await asyncio.gather(*(ask(gateway) for _ in range(20)))
    assert {answer.result.text for answer in answers} == {"Done."} and max(seen) <= 3


async def test_a_tenant_cannot_starve_another(start, provider):
    gate = asyncio.Event()

    async def script(body):
        await gate.wait()
        return "Done."

    def waiting(count):
        return eventually(
            lambda: REGISTRY.get_sample_value("segue_provider_waiting_calls", {"provider": "fake"}) == count
        )

    provider.script = script
    server = await start({"fake": provider.config(max_concurrency=2)})
    other = server.acting(await server.create_key("other")).gateway
    calls = [asyncio.create_task(ask(server.gateway, user("flood"))) for _ in range(30)]
    await waiting(28)
    calls.append(asyncio.create_task(ask(other, user("modest"))))
    await waiting(29)
    gate.set()
    await asyncio.gather(*calls)
    assert [prompt_of(body) for body in provider.requests].index("modest") < 8


async def test_a_cancelled_wait_loses_no_slot():
    slots = Slots(1)
    await slots.take("a")
    queued, served = asyncio.create_task(slots.take("a")), asyncio.create_task(slots.take("b"))
    await eventually(lambda: slots.waiting == 2)
    queued.cancel()
    slots.give_back("a")
    served.cancel()
    await asyncio.wait([queued, served])
    await asyncio.wait_for(slots.take("c"), 20)


@pytest.fixture
def replicas(start, redis_url, postgres_url):
    async def two(providers):
        return [
            (await start(providers, redis_url=redis_url, database_url=postgres_url)).gateway for _ in "ab"
        ]

    return two


async def test_replicas_share_a_limit_and_ride_out_redis(replicas, provider, redis_server):
    seen = watch_peak(provider)
    gateways = await replicas({"fake": provider.config(max_concurrency=2)})

    async def peak():
        seen.clear()
        answers = await asyncio.gather(*(ask(gateway) for gateway in gateways for _ in range(6)))
        assert {answer.result.text for answer in answers} == {"Done."}
        return max(seen)

    assert await peak() <= 2
    redis_server.flush()
    assert await peak() <= 2
    redis_server.stop()
    assert await peak() <= 4


async def test_a_renewal_that_lands_after_a_release_does_not_bring_the_slot_back(redis_url):
    async with open_stores(Config(redis_url=redis_url)) as stores:
        cluster, sent, released = Cluster(stores.redis), asyncio.Event(), asyncio.Event()
        renew = cluster._renew

        async def renew_late(*arguments):
            sent.set()
            await released.wait()
            await renew(*arguments)

        cluster._renew = renew_late
        async with cluster.slot("office", 2):
            async with cluster.slot("office", 2):
                syncing = asyncio.create_task(cluster._sync({}))
                await sent.wait()
            released.set()
            await syncing
            assert await stores.redis.zcard("segue:provider:{office}:leases") == 1


async def test_replicas_share_a_providers_health(replicas, raw, backup):
    raw.plays(refuses(429, "wait", **{"retry-after": "300"}))
    one, other = await replicas({"first": raw.config(), "second": backup.config()})

    async def other_knows():
        return not (await other.list_providers(pb.ListProvidersRequest())).providers[0].healthy

    assert (await ask(one)).causes == ["rate_limit"]
    await eventually(other_knows)
    assert ((await ask(other)).causes, len(raw.requests)) == ([], 1)
