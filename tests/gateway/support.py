"""A provider that plays raw bytes, the recordings, and a reader of the Gateway's frames."""

import asyncio
import json
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from segue import pb
from segue.errors import SegueError
from segue_services.core.messages import text_message

RECORDINGS = Path(__file__).resolve().parents[3] / "shared" / "recordings"
needs_recordings = pytest.mark.skipif(not RECORDINGS.is_dir(), reason=f"{RECORDINGS} is missing")
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}
SETTINGS = pb.ModelSettings(temperature=0, max_output_tokens=99, top_p=0.5, top_k=3, stop=["END"])


def recording(name):
    """Its description, with its `body`."""
    case = json.loads((RECORDINGS / f"{name}.json").read_text())
    return case | {"body": (RECORDINGS / f"{name}.body").read_bytes()}


def recorded_config(case, url):
    preset = {"gemini": "google"}.get(case["provider"], case["provider"])
    return {"preset": preset, "api": case["api"], "base_url": url, "model": case["model"], "retries": 0}


@dataclass
class Raw:
    """A response. Its body is bytes, or an iterable of pieces."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    ending: str = "tidy"  # or "cut", or "hang"


def sse(*events):
    return b"".join(b"data: " + json.dumps(event).encode() + b"\n\n" for event in events)


def chunk(content=None, finish=None, usage=None, **delta):
    delta |= {} if content is None else {"content": content}
    return {"choices": [{"delta": delta, "finish_reason": finish}], "usage": usage}


def says(*texts):
    """A whole openai-chat reply."""
    return Raw(sse(*map(chunk, texts), chunk(finish="stop")) + b"data: [DONE]\n\n")


def refuses(status, message, **headers):
    return Raw(json.dumps({"error": {"message": message}}).encode(), status, headers)


class RawProvider:
    """Answers any path with `script(body)`, a `Raw`."""

    def __init__(self):
        self.script = lambda body: says("Fine.")
        self.requests, self.heads = [], []
        self.connections = 0
        self._tasks = set()

    def plays(self, *replies):
        queue = list(replies)
        self.script = lambda body: queue.pop(0) if len(queue) > 1 else queue[0]

    def config(self, **fields):
        return {"base_url": self.url, "model": "m", "retries": 0, **fields}

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)

    async def _serve(self, reader, writer):
        self.connections += 1
        self._tasks.add(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while await self._answer(reader, writer):
                pass
        self._tasks.discard(asyncio.current_task())
        writer.close()

    async def _answer(self, reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        length = int(head.lower().partition("content-length:")[2].partition("\r")[0] or 0)
        self.heads.append(head)
        self.requests.append(json.loads(await reader.readexactly(length) or "null"))
        raw = self.script(self.requests[-1])
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked", **raw.headers}
        lines = [f"HTTP/1.1 {raw.status} X", *(f"{name}: {value}" for name, value in headers.items())]
        writer.write("\r\n".join([*lines, "", ""]).encode())
        for piece in filter(None, [raw.body] if isinstance(raw.body, bytes) else raw.body):
            writer.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            await writer.drain()
            await asyncio.sleep(0)
        if raw.ending == "hang":
            await reader.read()
        if raw.ending == "tidy":
            writer.write(b"0\r\n\r\n")
        return raw.ending == "tidy"


def user(text):
    return text_message(pb.ROLE_USER, text)


class Answer:
    """What a client makes of the frames."""

    def __init__(self):
        self.frames, self.text, self.error = [], "", None

    def all(self, kind):
        return [getattr(frame, kind) for frame in self.frames if frame.HasField(kind)]

    @property
    def result(self):
        assert not self.error, self.error
        assert self.frames[-1].result.text == self.text
        return self.frames[-1].result

    @property
    def causes(self):
        return [failover.cause for failover in self.all("failover")]


async def ask(gateway, *messages, **fields):
    answer, request = (
        Answer(),
        pb.GenerateRequest(messages=messages or [user("Hi.")], **{"report_attempts": True} | fields),
    )
    answer.text = request.written_text
    try:
        async with aclosing(gateway.generate(request)) as frames:
            async for frame in frames:
                answer.frames.append(frame)
                reset = frame.HasField("text_reset")
                answer.text = frame.text_reset.text if reset else answer.text + frame.text_delta.text
    except SegueError as error:
        answer.error = error
    assert [call.id for call in answer.all("model_call")] == [usage.id for usage in answer.all("usage")]
    return answer


async def sent(start, raw, name, *messages, config=None, **fields):
    """The body that a preset sends."""
    server = await start({name: {"base_url": raw.url, "retries": 0, **(config or {})}})
    await ask(server.gateway, *messages, **fields)
    return raw.requests[-1]
