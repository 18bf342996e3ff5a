import asyncio
from contextlib import aclosing

import pytest

from segue_services.gateway.frames import AT_ONCE, Frames
from segue_services.gateway.watchdog import Watchdog


async def test_the_watchdog_times_each_wait_and_not_their_sum():
    async with aclosing(Watchdog()) as watchdog:
        for _ in range(15):
            with watchdog.within(2):
                await asyncio.sleep(0.15)
        with pytest.raises(TimeoutError), watchdog.within(0.01):
            await asyncio.sleep(60)
        assert not asyncio.current_task().cancelling()


async def test_the_watchdog_lets_a_real_cancel_through():
    async def wait():
        with Watchdog().within(60):
            await asyncio.sleep(60)

    task = asyncio.create_task(wait())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


async def test_the_end_of_a_stream_ends_its_frame(monkeypatch):
    monkeypatch.setattr("segue_services.gateway.frames.FRAME_SECONDS", 600)
    end = asyncio.Event()
    gathering = asyncio.create_task(Frames(end.wait).gather())
    await asyncio.sleep(0.01)
    assert not gathering.done()
    end.set()
    await asyncio.wait_for(gathering, 30)


async def test_a_crowd_of_frames_ends_in_order_and_no_faster_than_grpc_sends():
    ended, streams = [], [Frames(asyncio.Event().wait) for _ in range(10 * AT_ONCE)]

    async def gather(frames):
        await frames.gather()
        frames.close()
        ended.append(frames)

    crowd, counts = asyncio.gather(*map(gather, streams)), []
    while not crowd.done():
        await asyncio.sleep(0)
        counts += [len(ended)] if ended else []
    assert ended == streams
    assert all(count <= AT_ONCE + passes for passes, count in enumerate(counts))
