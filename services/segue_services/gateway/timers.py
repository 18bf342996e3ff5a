"""The two waits that every frame of a stream meets. Both cost far less than `asyncio.timeout`."""

import asyncio
from collections.abc import Awaitable, Callable

FRAME_SECONDS = 0.049
BEAT_SECONDS = 0.024  # frames end on a common beat, so that many streams share one timer

_beats: dict[tuple[asyncio.AbstractEventLoop, float], list[asyncio.Future[None]]] = {}


class Frames:
    """Lets a frame's tokens gather. The end of the stream, good or bad, ends the wait at once."""

    def __init__(self, until_end: Callable[[], Awaitable[None]]) -> None:
        self._until_end = until_end
        self._end: asyncio.Future[None] | None = None
        self._frame: asyncio.Future[None] | None = None

    async def gather(self) -> None:
        if self._end is None:
            self._end = asyncio.ensure_future(self._until_end())
            self._end.add_done_callback(self._ended)
        if not self._end.done():
            self._frame = _last_beat_within_a_frame(self._end.get_loop())
            await self._frame

    def close(self) -> None:
        if self._end:
            self._end.cancel()

    def _ended(self, end: asyncio.Future[None]) -> None:
        if not end.cancelled():
            end.exception()  # the next read meets the same fault
        if self._frame:
            _finish(self._frame)


def _last_beat_within_a_frame(loop: asyncio.AbstractEventLoop) -> asyncio.Future[None]:
    beat = (loop.time() + FRAME_SECONDS) // BEAT_SECONDS
    if (frames := _beats.get((loop, beat))) is None:
        frames = _beats[loop, beat] = []
        loop.call_at(beat * BEAT_SECONDS, lambda: _finish(*_beats.pop((loop, beat))))
    frames.append(loop.create_future())
    return frames[-1]


def _finish(*frames: asyncio.Future[None]) -> None:
    for frame in frames:
        if not frame.done():
            frame.set_result(None)


class Watchdog:
    """A timeout for many short waits in a row, on one timer: `with watchdog.within(seconds): await ...`."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[object] | None = None  # while it waits
        self._timer: asyncio.TimerHandle | None = None
        self._due = self._timer_due = 0.0
        self._fired = False

    def within(self, seconds: float) -> "Watchdog":
        self._due = self._loop.time() + seconds
        if self._timer is None or self._timer_due > self._due:
            self._arm()
        return self

    def __enter__(self) -> None:
        self._task = asyncio.current_task(self._loop)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        task, fired, self._task, self._fired = self._task, self._fired, None, False
        if fired and task and not task.uncancel() and kind is asyncio.CancelledError:
            raise TimeoutError

    async def aclose(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _arm(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_due = self._loop.call_at(self._due, self._check), self._due

    def _check(self) -> None:
        self._timer = None
        if self._task and self._due > self._timer_due:
            self._arm()
        elif self._task:
            self._fired = True
            self._task.cancel()
