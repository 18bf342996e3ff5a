"""The limits on one request. They are checked on its bytes, since parsing can take 30 times their size."""

from typing import Any

from google.protobuf.message import DecodeError, Message

from segue.errors import LimitError
from segue_services.config.limits import Limits

_VARINT, _SIZED = 0, 2  # protobuf's wire types
_FIXED_BYTES = {1: 8, 5: 4}
_UNFINISHED = bytes(range(0x80, 0x100))  # all of a varint's bytes but the last
_CUT_SHORT = "A field is cut short."


class TooLargeError(LimitError):
    """The request is over `limits.request_bytes` or `limits.request_values`."""


def too_many_bytes(limits: Limits) -> TooLargeError:
    return TooLargeError(f"The request is over the {limits.request_bytes:,} bytes of limits.request_bytes.")


def check_json_values(data: bytes, limits: Limits) -> None:
    if len(data) > (most := limits.request_values):
        # A key and a text have 4 quotes.
        pieces = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * most)
        outside_strings = b"".join(pieces[::2])
        if len(pieces) > 4 * most or sum(map(outside_strings.count, b",[{")) > most:
            raise _too_many_values(limits)


def check_proto_values(data: bytes, kind: type[Message], limits: Limits) -> None:
    """Raises `DecodeError` for bytes that cannot be counted."""
    if len(data) <= limits.request_values:
        return
    count = 0
    unread: list[tuple[Any, int, int]] = [(kind.DESCRIPTOR, 0, len(data))]
    while unread:
        message, at, end = unread.pop()
        while at < end:
            tag, at = _read_varint(data, at)
            count += 1
            if tag & 7 == _VARINT:
                _, at = _read_varint(data, at)
            elif tag & 7 == _SIZED:
                size, at = _read_varint(data, at)
                if at + size > end:
                    raise DecodeError(_CUT_SHORT)
                field = message.fields_by_number.get(tag >> 3 & 0x1FFFFFFF)
                if field and field.message_type:
                    unread.append((field.message_type, at, at + size))
                elif field and field.type not in (field.TYPE_STRING, field.TYPE_BYTES):
                    count += len(data[at : at + size - 1].translate(None, _UNFINISHED))  # packed enums
                at += size
            else:
                at += _FIXED_BYTES.get(tag & 7, 0)
            if count > limits.request_values:
                raise _too_many_values(limits)


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = shift = 0
    while at < len(data) and shift < 64:
        value |= (data[at] & 0x7F) << shift
        if data[at] < 0x80:
            return value, at + 1
        at, shift = at + 1, shift + 7
    raise DecodeError(_CUT_SHORT)


def _too_many_values(limits: Limits) -> TooLargeError:
    return TooLargeError(
        f"The request has over the {limits.request_values:,} values of limits.request_values."
    )
