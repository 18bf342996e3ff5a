import pytest

from segue import errors, pb
from tests.support.servers import eventually

LIMITED = {"tenants": {"shop": {"requests_per_minute": 4}}}


async def admitted(client, calls):
    count = 0
    for _ in range(calls):
        try:
            await client.memory.list_conversations(pb.ListConversationsRequest())
            count += 1
        except errors.LimitError as error:
            assert "calls a minute. Try again in 60 s" in str(error)
    return count


async def test_a_tenants_keys_share_its_limit_and_others_are_untouched(serve, clock):
    server = await serve(LIMITED, services=["memory"])
    first, second = [server.acting(await server.create_key("shop")) for _ in range(2)]
    assert (await admitted(first, 3), await admitted(second, 3), await admitted(server, 9)) == (3, 1, 9)
    clock.now += 60
    assert await admitted(second, 5) == 4


async def test_one_end_user_cannot_use_up_the_tenants_limit(serve, clock, sign_in):
    settings = {"jwt": sign_in.config(tenant="shop"), "end_users": {"requests_per_minute": 2}}
    server = await serve({**LIMITED, "server": settings}, services=["memory"])
    assert [await admitted(server.acting(sign_in.token(user)), 9) for user in "abc"] == [2, 2, 0]


async def test_replicas_share_a_limit_and_keep_their_own_while_redis_is_down(serve, clock, redis_server):
    replicas = [
        await serve({**LIMITED, "redis_url": redis_server.url}, services=["memory"]) for _ in range(2)
    ]
    key = await replicas[0].create_key("shop")
    assert [await admitted(replica.acting(key), 3) for replica in replicas] == [3, 1]
    redis_server.stop()
    clock.now += 60
    assert await admitted(replicas[0].acting(key), 5) == 4


async def test_a_redis_that_failed_is_left_alone_for_a_while(serve, clock, redis_server):
    config = {"tenants": {"default": {"requests_per_minute": 100}}, "redis_url": redis_server.url}
    server = await serve(config, services=["memory"])
    redis_server.stop()
    await admitted(server, 1)
    redis_server.start()
    await admitted(server, 1)
    assert not redis_server.command("KEYS", "segue:rate:*")
    clock.now += 10
    await admitted(server, 1)
    await eventually(lambda: redis_server.command("KEYS", "segue:rate:*"))


async def test_a_run_can_be_cancelled_past_the_limit(serve, clock):
    server = await serve(LIMITED)
    client = server.acting(await server.create_key("shop"))
    assert await admitted(client, 5) == 4
    with pytest.raises(errors.NotFoundError):
        await client.runs.cancel_run(pb.CancelRunRequest(run_id="run_1"))
