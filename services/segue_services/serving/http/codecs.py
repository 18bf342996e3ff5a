"""The forms in which an RPC's messages travel over HTTP, by content type."""

import base64
import re
import struct
from dataclasses import dataclass
from typing import Any

import orjson
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from segue.errors import InvalidRequestError, SegueError
from segue_services.config.limits import Limits
from segue_services.serving.http.bodies import parse_object
from segue_services.serving.http.proto_json import to_json
from segue_services.serving.sizes import check_proto_values

JSON = "application/json"

_ENVELOPE = struct.Struct(">BI")  # flags and length
_END_OF_STREAM = 2
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]*+[=\r\n]*+")
_QUOTED_VALUE = re.compile(r" which is .* at ", re.DOTALL)  # it may be a request's metadata


@dataclass(frozen=True)
class Codec:
    """Connect's form of a unary call: each body is one bare message."""

    reply_type: str
    binary: bool = False

    def decode(self, data: bytes, kind: type[Message], limits: Limits) -> Message:
        try:
            if self.binary:
                check_proto_values(data, kind, limits)
                return kind.FromString(data)
            fields = parse_object(data or b"{}", limits)
            message = json_format.ParseDict(fields, kind())
            _check_base64(fields, kind.DESCRIPTOR)
            return message
        except (DecodeError, json_format.ParseError, ValueError, OverflowError) as error:
            cause = _QUOTED_VALUE.sub(" at ", str(error))[:600]
            raise InvalidRequestError(f"The request is no valid {kind.__name__}: {cause}") from None

    def encode(self, message: Message) -> bytes:
        return message.SerializeToString() if self.binary else orjson.dumps(to_json(message))

    def end(self, error: SegueError | None) -> bytes:
        """What closes a stream."""
        return b""

    def refuse(self, error: SegueError) -> tuple[str, bytes]:
        """The content type and body of a call that fails before its first message."""
        return JSON, orjson.dumps(_describe(error))

    def has_status(self, error: SegueError) -> bool:
        """Whether that reply's HTTP status tells of the error."""
        return True


class Lines(Codec):
    """A stream that curl can speak: a bare request, then a line for each message and for an error."""

    def encode(self, message: Message) -> bytes:
        return one_line(super().encode(message)) + b"\n"

    def end(self, error: SegueError | None) -> bytes:
        return one_line(orjson.dumps({"error": _describe(error)})) + b"\n" if error else b""


class Envelopes(Codec):
    """Connect's form of a stream: each message has a length before it, and a last one tells the outcome."""

    def decode(self, data: bytes, kind: type[Message], limits: Limits) -> Message:
        payload = data[_ENVELOPE.size :]
        if not data.startswith(_ENVELOPE.pack(0, len(payload))):
            raise InvalidRequestError(
                f"With {self.reply_type}, the body is one uncompressed message after a 5-byte envelope. "
                f"To send bare JSON, use {JSON}."
            )
        return super().decode(payload, kind, limits)

    def encode(self, message: Message) -> bytes:
        return _envelop(0, super().encode(message))

    def end(self, error: SegueError | None) -> bytes:
        return _envelop(_END_OF_STREAM, orjson.dumps({"error": _describe(error)} if error else {}))

    def refuse(self, error: SegueError) -> tuple[str, bytes]:
        return self.reply_type, self.end(error)

    def has_status(self, error: SegueError) -> bool:
        # Connect's clients read 401 rightly too, and proxies and token refreshers look for it.
        return error.code == "UNAUTHENTICATED"


UNARY = {JSON: Codec(JSON), "application/proto": Codec("application/proto", binary=True)}
STREAMING: dict[str, Codec] = {
    JSON: Lines("application/x-ndjson"),
    "application/connect+json": Envelopes("application/connect+json"),
    "application/connect+proto": Envelopes("application/connect+proto", binary=True),
}


def one_line(json: bytes) -> bytes:
    """Escapes the other characters at which some readers, such as httpx, end a line."""
    if not json.isascii():
        for character in "\x85\u2028\u2029":
            json = json.replace(character.encode(), b"\\u%04x" % ord(character))
    return json


def _check_base64(fields: dict[str, Any], descriptor: Any) -> None:
    """`ParseDict` skips what is not base64, and so would garble plain text or a `data:` URL."""
    for name, value in fields.items():
        field = descriptor.fields_by_name.get(name) or descriptor.fields_by_camelcase_name[name]
        for item in value if isinstance(value, list) else [value]:
            if field.type == field.TYPE_BYTES and item and not _BASE64.fullmatch(item):
                raise ValueError(f"{descriptor.name}.{name} must be base64, with nothing before it.")
            if (
                field.message_type
                and isinstance(item, dict)
                and not field.message_type.GetOptions().map_entry
            ):
                _check_base64(item, field.message_type)


def _envelop(flags: int, payload: bytes) -> bytes:
    return _ENVELOPE.pack(flags, len(payload)) + payload


def _describe(error: SegueError) -> dict[str, Any]:
    detail = {
        "type": error.detail.DESCRIPTOR.full_name,
        "value": base64.b64encode(error.detail.SerializeToString()).decode().rstrip("="),
        "debug": to_json(error.detail),
    }
    return {"code": error.code.lower(), "message": error.detail.message, "details": [detail]}
