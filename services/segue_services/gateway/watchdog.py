"""The timeout that every frame of a stream meets. It costs far less than `asyncio.timeout`."""

import asyncio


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
