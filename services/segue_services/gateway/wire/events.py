"""Cuts a response body into JSON events, however its bytes arrive."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from segue_services.gateway.faults import Fault


class EventReader:
    """Reads server-sent events or lines of JSON. It splits bytes, since text also splits at U+2028."""

    def __init__(self, on_event: Callable[[Any], None], *, json_lines: bool, most_bytes: int) -> None:
        self.done = False  # `[DONE]` has come
        self._on_event = on_event
        self._json_lines = json_lines
        self._most_bytes = most_bytes
        self._open_line = bytearray()
        self._data = bytearray()  # the open event's lines, each with its end

    def feed(self, chunk: bytes) -> None:
        if end := chunk.rfind(b"\n") + 1:
            lines = (bytes(self._open_line) + chunk[:end]).splitlines()
            self._open_line.clear()
            self._read(lines)
        self._open_line += chunk[end:]
        if len(self._open_line) + len(self._data) > self._most_bytes:
            raise self._too_large()

    def close(self) -> None:
        """Reads a last event that lacks only its line ends."""
        with suppress(_BrokenEvent):
            self._read([bytes(self._open_line).rstrip(b"\r"), b""])

    def _read(self, lines: list[bytes]) -> None:
        data = self._data
        for line in lines:
            if self._json_lines:
                self._dispatch(line)
            elif line.startswith(b"data:"):
                data += line[5:] + b"\n"
            elif data and not line:
                self._dispatch(data)
                data.clear()

    def _dispatch(self, payload: bytes | bytearray) -> None:
        if len(payload) > self._most_bytes:
            raise self._too_large()
        try:
            event = orjson.loads(payload)
        except orjson.JSONDecodeError:
            if payload.strip() in (b"[DONE]", b""):
                self.done = self.done or bool(payload.strip())
                return
            event = _lenient(payload)
        if type(event) is dict:
            self._on_event(event)

    def _too_large(self) -> Fault:
        return Fault("malformed", f"An event passed limits.provider_event_bytes ({self._most_bytes}).")


class _BrokenEvent(Fault):
    pass


def _lenient(payload: bytes | bytearray) -> Any:
    """orjson refuses half a surrogate pair, which a token may end with."""
    try:
        return json.loads(payload.decode(errors="replace"))
    except (ValueError, RecursionError):
        raise _BrokenEvent("malformed", "The stream held an event that is not JSON.") from None
