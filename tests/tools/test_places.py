"""How tenants share processes and browsers."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from segue_services.core.caller import Caller, acting_as
from segue_services.core.places import Places


async def test_each_tenant_leaves_room_for_the_next():
    places, held = Places(16), Counter()
    async with AsyncExitStack() as stack:
        for tenant in "abcdef":
            with acting_as(Caller(tenant)), pytest.raises(TimeoutError):
                while True:
                    await stack.enter_async_context(places.take(0))
                    held[tenant] += 1
    assert held == {"a": 8, "b": 4, "c": 2, "d": 1, "e": 1}


async def test_a_long_queue_is_served_in_order_and_delays_no_other_tenant():
    places, served = Places(2), []

    async def work(tenant, number):
        with acting_as(Caller(tenant)):
            async with places.take():
                served.append(number)
                await asyncio.sleep(0)

    await asyncio.gather(*(work("a", number) for number in range(100)), work("b", -1))
    assert served == [0, -1, *range(1, 100)]
