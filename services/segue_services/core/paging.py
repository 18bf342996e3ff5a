"""Page sizes and tokens, alike for every list."""

import base64
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import orjson

from segue.errors import InvalidRequestError

T = TypeVar("T")


def page_size(asked: int, most: int = 1000) -> int:
    if asked < 0:
        raise InvalidRequestError("page_size must not be negative.")
    return min(asked or 100, most)


def page_key(token: str, *types: type) -> tuple[Any, ...] | None:
    """The sort key of the last item of the page before, checked against `types`. None on the first page."""
    if not token:
        return None
    try:
        key = tuple(orjson.loads(base64.urlsafe_b64decode(token)))
    except (ValueError, TypeError):
        key = ()
    if tuple(map(type, key)) != types or any(
        abs(k) >= 2**63 if isinstance(k, int) else "\0" in k for k in key
    ):
        raise InvalidRequestError("page_token is not one that this list gave. Leave it empty to start over.")
    return key


def how_many_fit(sizes: Iterable[int], most_bytes: int) -> int:
    """Counts from the first item, which a page takes whatever its size."""
    return max(bisect(list(accumulate(sizes)), most_bytes), 1)


def cut_page(
    rows: Sequence[T], size: int, key: Callable[[T], Sequence[str | int]]
) -> tuple[Sequence[T], str]:
    """Splits up to `size + 1` rows into a page and the next page's token."""
    if len(rows) <= size:
        return rows, ""
    return rows[:size], base64.urlsafe_b64encode(orjson.dumps(list(key(rows[size - 1])))).decode()
