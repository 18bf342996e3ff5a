"""The limits on one request, whichever way it came."""

from google.protobuf.message import Message

from segue.errors import LimitError
from segue_services.config.limits import Limits


def check_size(request: Message, limits: Limits) -> None:
    if (size := request.ByteSize()) > limits.request_bytes:
        raise LimitError(
            f"The request has {size:,} bytes, and limits.request_bytes allows {limits.request_bytes:,}."
        )
    if size > limits.request_values and _holds_more(request, limits.request_values):
        raise LimitError(
            f"The request has over the {limits.request_values:,} values of limits.request_values."
        )


def _holds_more(request: Message, most: int) -> bool:
    """An empty item takes two bytes to send, and far more to handle."""
    count, unread = 0, [request]
    while unread:
        for field, value in unread.pop().ListFields():
            count += len(value) if field.is_repeated else 1
            if count > most:
                return True
            if field.message_type and not field.message_type.GetOptions().map_entry:
                unread += value if field.is_repeated else [value]
    return False
