"""Streams that reconnect by themselves. Each offers its events, its text and its result."""

import asyncio
import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from contextlib import aclosing
from typing import Any, Generic, Self, TypeVar

import grpc

from segue import errors, pb
from segue.fold import Fold
from segue.passages import Passages
from segue.transport import Backoff, Transport

E = TypeVar("E")  # an event
R = TypeVar("R")  # a result

# A connection that lasted this long was sound, though quiet. gRPC gives up on connecting after 20 s.
SOUND_SECONDS = 25

ErrorHook = Callable[[errors.SegueError], object]


async def report(hook: ErrorHook | None, error: errors.SegueError) -> None:
    if hook and inspect.isawaitable(outcome := hook(error)):
        await outcome


def tool_broke(result: pb.ToolResult) -> bool:
    """Whether the tool itself failed. A bad call is the caller's to mend."""
    bad_call = (pb.ERROR_REASON_INVALID_REQUEST, pb.ERROR_REASON_TOOL_NOT_FOUND)
    return result.HasField("error") and result.error.reason not in bad_call


class AsyncStream(ABC, Generic[E, R]):
    """Nothing is sent until it is read. Leaving a loop releases the call, and the next loop goes on."""

    def __init__(self, transport: Transport, user: str, on_error: ErrorHook | None) -> None:
        self._transport, self._user, self._on_error = transport, user, on_error
        self._passages = Passages()
        self._call: Any = None
        self._result: R | None = None

    async def __aiter__(self) -> AsyncGenerator[E, None]:
        self.close()
        backoff = Backoff(self._transport)
        while self._result is None:
            self._call, replies = call, _ = self._open()
            heard, opened = False, time.monotonic()
            try:
                async for reply in replies:
                    heard = self._transport.answered = True
                    event, failure = self._take(reply)
                    if failure:
                        await report(self._on_error, failure)
                    yield event
                    if self._call is not call:
                        return
                if not heard:
                    self._result = await self._stored_result()
                lost: grpc.RpcError | errors.SegueError = errors.UnavailableError("The stream ended early.")
            except grpc.RpcError as error:
                lost = error
            except asyncio.CancelledError:
                task = asyncio.current_task()
                if self._call is call or (task and task.cancelling()):  # else it is how grpc reports `close`
                    raise
            finally:
                call.cancel()
            if self._call is not call:
                return
            if self._result is None:
                if heard or (self._only_watches() and time.monotonic() - opened > SOUND_SECONDS):
                    backoff = Backoff(self._transport)
                await self._recover(backoff, lost)
        self._check(self._result)

    async def text(self) -> AsyncGenerator[str, None]:
        """The answer, in pieces. Text that is rewritten later follows again, after a blank line."""
        if text := self._catch_up():
            yield text
        async with aclosing(self.__aiter__()) as events:
            async for event in events:
                if text := self.new_text(event):
                    yield text

    async def result(self) -> R:
        """Waits for the end."""
        async for _ in self:
            pass
        if self._result is None:
            raise errors.ConfigError("The stream was closed, or read elsewhere, before its end.")
        return self._result

    def close(self) -> None:
        """Releases the call."""
        call, self._call = self._call, None
        if call is not None:
            call.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def _recover(self, backoff: Backoff, lost: grpc.RpcError | errors.SegueError) -> None:
        try:
            await backoff.wait_or_raise(lost)
        except errors.SegueError as error:
            await report(self._on_error, error)
            raise

    def _only_watches(self) -> bool:
        """Whether another call costs nothing, however often it is made."""
        return False

    async def _stored_result(self) -> R | None:
        """The result, when a call has ended well with nothing to say."""
        return None

    @abstractmethod
    def new_text(self, event: E) -> str:
        """What `text()` gives for the event just read, for a loop that wants both."""

    @abstractmethod
    def _catch_up(self) -> str:
        """The answer so far that `text()` has yet to give."""

    @abstractmethod
    def _open(self) -> tuple[Any, AsyncIterable[Any]]:
        """Starts the call that goes on from what has been read."""

    @abstractmethod
    def _take(self, reply: Any) -> tuple[E, errors.SegueError | None]:
        """Takes in a reply. Gives its event, and the failure that it reports."""

    @abstractmethod
    def _check(self, result: R) -> None:
        """Raises if the result is to be raised."""


class AsyncRunStream(AsyncStream[pb.Event, pb.Run]):
    """A run's events. The run goes on when the stream is left; `cancel` stops it."""

    def __init__(
        self,
        transport: Transport,
        user: str,
        on_error: ErrorHook | None,
        request: pb.RunTaskRequest | pb.RespondRequest | pb.WatchRunRequest,
        raise_errors: bool,
    ) -> None:
        super().__init__(transport, user, on_error)
        self._request, self._raise_errors = request, raise_errors
        self._fold = Fold()
        self._speaker = ""  # the agent whose text was given last
        watch = request if isinstance(request, pb.WatchRunRequest) else pb.WatchRunRequest()
        self.run_id: str = watch.run_id
        """Empty until the run has been accepted."""
        self.cursor: str = watch.cursor
        """That of the last event read."""

    @property
    def run(self) -> pb.Run:
        """The run, as far as it has been read."""
        return self._fold.run if self._result is None else self._result

    async def start(self) -> str:
        """Starts the run without waiting for it, and gives its id."""
        if not self.run_id:
            probe = AsyncRunStream(self._transport, self._user, self._on_error, self._request, False)
            async with aclosing(probe.__aiter__()) as events:
                self.run_id = (await anext(events)).run_id
        return self.run_id

    async def cancel(self) -> pb.Run:
        """Stops the run, and gives it once it has ended."""
        request = pb.CancelRunRequest(run_id=await self.start())
        return (await self._transport.call(request, pb.CancelRunResponse, self._user)).run

    def new_text(self, event: pb.Event) -> str:
        if event.agent_id == self._speaker == self._fold.answering and event.HasField("text_delta"):
            return self._passages.append(event.text_delta.text)
        if self._speaker != self._fold.answering or self._result is not None or event.HasField("text_reset"):
            return self._catch_up()
        return ""

    def _catch_up(self) -> str:
        self._speaker = self._fold.answering
        run = self.run
        apology = "" if self._raise_errors or self._result is None else run.error.user_message
        return self._passages.replace(apology or run.output, last=self._result is not None)

    def _open(self) -> tuple[Any, AsyncIterable[Any]]:
        if self.run_id:
            watch = pb.WatchRunRequest(run_id=self.run_id, cursor=self.cursor)
            return self._transport.open(watch, pb.WatchRunResponse, self._user)
        reply = pb.RunTaskResponse if isinstance(self._request, pb.RunTaskRequest) else pb.RespondResponse
        return self._transport.open(self._request, reply, self._user)

    def _take(self, reply: Any) -> tuple[pb.Event, errors.SegueError | None]:
        event: pb.Event = reply.event
        self.run_id, self.cursor = event.run_id, event.cursor
        self._fold.add(event)
        match event.WhichOneof("kind"):
            case "tool_result" if tool_broke(event.tool_result.result):
                return event, self._error(event.tool_result.result.error)
            case "finished":
                run = self._result = event.finished.run
                return event, self._error(run.error) if run.status == pb.RUN_STATUS_FAILED else None
        return event, None

    def _only_watches(self) -> bool:
        return bool(self.run_id)

    async def _stored_result(self) -> pb.Run | None:
        """No event follows the cursor of `finished`."""
        if not self.run_id:
            return None
        run = (
            await self._transport.call(pb.GetRunRequest(run_id=self.run_id), pb.GetRunResponse, self._user)
        ).run
        return run if run.HasField("finish_time") else None

    def _check(self, result: pb.Run) -> None:
        if self._raise_errors and result.status == pb.RUN_STATUS_FAILED:
            raise self._error(result.error)

    def _error(self, detail: pb.Error) -> errors.SegueError:
        error = errors.from_detail(detail)
        error.detail.run_id = self.run_id
        return error


class AsyncReplyStream(AsyncStream[pb.GenerateResponse, pb.GenerateResult]):
    """One model reply. It stops when the stream is left. A new call then goes on from the text so far."""

    def __init__(
        self, transport: Transport, user: str, on_error: ErrorHook | None, request: pb.GenerateRequest
    ) -> None:
        super().__init__(transport, user, on_error)
        self._request = request
        self._pieces: list[str] = []

    def new_text(self, event: pb.GenerateResponse) -> str:
        kind = event.WhichOneof("kind")
        if kind == "text_delta":
            return self._passages.append(event.text_delta.text)
        return self._catch_up() if kind in ("text_reset", "result") else ""

    def _catch_up(self) -> str:
        return self._passages.replace("".join(self._pieces), last=self._result is not None)

    def _open(self) -> tuple[Any, AsyncIterable[Any]]:
        self._request.written_text = "".join(self._pieces)
        return self._transport.open(self._request, pb.GenerateResponse, self._user)

    def _take(self, reply: pb.GenerateResponse) -> tuple[pb.GenerateResponse, None]:
        match reply.WhichOneof("kind"):
            case "text_delta":
                self._pieces.append(reply.text_delta.text)
            case "text_reset":
                self._pieces = [reply.text_reset.text]
            case "result":
                self._result = reply.result
        return reply, None

    def _check(self, result: pb.GenerateResult) -> None:
        """A reply that fails has no result: its call raises."""
