"""Lets a stream's tokens gather into frames, since a message costs far more than a token."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

FRAME_SECONDS = 0.049
BEAT_SECONDS = 0.024  # frames end on a common beat, so that many streams share one timer
AT_ONCE = 32  # frames that end in one pass of the event loop


class Frames:
    """One stream's frames. The end of the stream, good or bad, ends the wait at once."""

    def __init__(self, until_end: Callable[[], Awaitable[None]]) -> None:
        self._until_end = until_end
        self._end: asyncio.Future[None] | None = None
        self._frame: asyncio.Future[None] | None = None

    async def gather(self) -> None:
        if self._end is None:
            self._end = asyncio.ensure_future(self._until_end())
            self._end.add_done_callback(self._ended)
        if not self._end.done():
            self._frame = _queue_up(self._end.get_loop())
            await self._frame

    def close(self) -> None:
        if self._end:
            self._end.cancel()

    def _ended(self, end: asyncio.Future[None]) -> None:
        if not end.cancelled():
            end.exception()  # the next read meets the same fault
        if self._frame and not self._frame.done():
            self._frame.set_result(None)


_queues: dict[asyncio.AbstractEventLoop, deque[tuple[float, asyncio.Future[None]]]] = {}


def _queue_up(loop: asyncio.AbstractEventLoop) -> asyncio.Future[None]:
    beat, frame = (loop.time() + FRAME_SECONDS) // BEAT_SECONDS * BEAT_SECONDS, loop.create_future()
    if loop not in _queues:
        _queues[loop] = deque()
        loop.call_at(beat, _end_some, loop, beat)
    _queues[loop].append((beat, frame))
    return frame


def _end_some(loop: asyncio.AbstractEventLoop, beat: float) -> None:
    queue, ended = _queues[loop], 0
    while queue and queue[0][0] <= beat and ended < AT_ONCE:
        if not (frame := queue.popleft()[1]).done():
            frame.set_result(None)
            ended += 1
    _rest(loop, ended)


def _rest(loop: asyncio.AbstractEventLoop, passes: int) -> None:
    """Lets the loop make a pass for each frame that has ended, since grpc.aio finishes one write in each.

    A process that is out of CPU thus makes fewer and fuller frames, and no more than it can send.
    """
    if passes:
        loop.call_soon(_rest, loop, passes - 1)
    elif queue := _queues[loop]:
        loop.call_at(queue[0][0], _end_some, loop, queue[0][0])
    else:
        del _queues[loop]
