"""Writes an answer as a chat completion, whole or in chunks."""

import time
from typing import Any

import orjson

from segue import errors, pb
from segue_services.core.ids import new_id
from segue_services.serving.http.codecs import JSON, one_line
from segue_services.serving.http.openai.models import Steps, UnknownModelError
from segue_services.serving.http.openai.requests import Chat, ParameterError
from segue_services.serving.http.replies import Reply, status_of

EVENT_STREAM = "text/event-stream"
KEEPALIVE_SECONDS = 10.0

_FINISH_REASONS = {
    pb.FINISH_REASON_TOOL_CALLS: "tool_calls",
    pb.FINISH_REASON_LENGTH: "length",
    pb.FINISH_REASON_CONTENT_FILTER: "content_filter",
}
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


async def send(reply: Reply, chat: Chat, steps: Steps) -> None:
    head = _head(chat, "chat.completion")
    async for step in steps:
        if isinstance(step, pb.Started):
            head["id"] = step.run.id
    assert isinstance(step, pb.GenerateResult)
    message: dict[str, Any] = {"role": "assistant", "content": step.text, "refusal": None}
    if calls := _calls(chat, step):
        message |= {"content": step.text or None, "tool_calls": calls}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(step)}
    await reply.send(JSON, orjson.dumps({**head, "choices": [choice], "usage": _usage(step.usage)}))


async def stream(reply: Reply, chat: Chat, steps: Steps) -> None:
    chunks = _Chunks(reply, chat)
    async for step in steps:
        if isinstance(step, pb.TextDelta):
            await chunks.append(step.text)
        elif isinstance(step, pb.TextReset):
            await chunks.reach(step.text)
        elif isinstance(step, pb.Started):
            chunks.head["id"] = step.run.id
        elif step is None:
            await chunks.keep_alive()
    assert isinstance(step, pb.GenerateResult)
    await chunks.finish(step)


class _Chunks:
    """Nothing is written before there is something to say, so an early failure has an HTTP status."""

    def __init__(self, reply: Reply, chat: Chat) -> None:
        self.head = _head(chat, "chat.completion.chunk")
        self._reply = reply
        self._chat = chat
        self._sent: list[str] = []
        self._opening = {"role": "assistant"}
        self._kept_alive = time.monotonic()

    async def append(self, text: str) -> None:
        if text:
            self._sent.append(text)
            await self._reply.write(EVENT_STREAM, self._delta({"content": text}))

    async def reach(self, text: str) -> None:
        """Makes `text` the whole text, which can be done only by adding to what was sent."""
        if not text.startswith(sent := "".join(self._sent)):
            raise errors.ProviderError(
                "The answer was started again after part of it was sent, and this protocol cannot take "
                "text back. Discard it and ask again, or ask without streaming."
            )
        await self.append(text[len(sent) :])

    async def keep_alive(self) -> None:
        """Keeps proxies and clients from giving up on a run that has no text to show yet."""
        if (now := time.monotonic()) - self._kept_alive > KEEPALIVE_SECONDS:
            self._kept_alive = now
            await self._reply.write(EVENT_STREAM, b": working\n\n")

    async def finish(self, result: pb.GenerateResult) -> None:
        await self.reach(result.text)
        calls = enumerate(_calls(self._chat, result))
        events = [self._delta({"tool_calls": [{"index": index, **call}]}) for index, call in calls]
        events.append(self._delta({}, _finish_reason(result)))
        if self._chat.stream_usage:
            events.append(self._event(choices=[], usage=_usage(result.usage)))
        await self._reply.write(EVENT_STREAM, b"".join([*events, b"data: [DONE]\n\n"]))

    def _delta(self, delta: dict[str, Any], finish_reason: str | None = None) -> bytes:
        delta, self._opening = self._opening | delta, {}
        return self._event(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _event(self, **fields: Any) -> bytes:
        return as_event(orjson.dumps(self.head | fields))


def as_event(json: bytes) -> bytes:
    return b"data: %b\n\n" % one_line(json)


def describe_error(error: errors.SegueError) -> bytes:
    """OpenAI's error shape. Its `code` is segue's reason, where OpenAI has no word of its own."""
    status = status_of(error)
    kind = _ERROR_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    code = pb.ErrorReason.Name(error.detail.reason).removeprefix("ERROR_REASON_").lower()
    if isinstance(error, UnknownModelError | errors.AgentNotFoundError):
        code = "model_not_found"
    elif isinstance(error, errors.UnauthenticatedError):
        code = "invalid_api_key"
    elif isinstance(error, errors.BudgetError):
        kind = code = "insufficient_quota"
    parameter = error.parameter if isinstance(error, ParameterError) else None
    return orjson.dumps({"error": {"message": str(error), "type": kind, "param": parameter, "code": code}})


def _head(chat: Chat, kind: str) -> dict[str, Any]:
    return {"id": new_id("chatcmpl"), "object": kind, "created": int(time.time()), "model": chat.model}


def _calls(chat: Chat, result: pb.GenerateResult) -> list[dict[str, Any]]:
    return [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments_json}}
        for call in result.tool_calls[: 1 if chat.one_call else None]
    ]


def _finish_reason(result: pb.GenerateResult) -> str:
    return _FINISH_REASONS.get(result.finish_reason, "stop")


def _usage(usage: pb.Usage) -> dict[str, Any]:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_input_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
