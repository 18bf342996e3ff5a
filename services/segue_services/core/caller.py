"""Who is calling. The serving layer sets it for each call, and the store scopes by it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

Role = Literal["operator", "client", "worker", "metrics", "end_user"]

DEFAULT_TENANT = "default"


@dataclass(frozen=True, slots=True)
class Caller:
    tenant: str = DEFAULT_TENANT
    user: str = ""  # empty when a key acts for no one user
    role: Role = "operator"
    key_id: str = ""
    run_id: str = ""  # set on the calls that a run makes; no request can set it


_caller: ContextVar[Caller] = ContextVar("caller")


def current_caller() -> Caller:
    """The caller of this task. There is no default, so nothing runs unscoped by mistake."""
    return _caller.get()


@contextmanager
def acting_as(caller: Caller) -> Iterator[None]:
    """Makes `caller` the caller of this block, and of the tasks that it starts."""
    token = _caller.set(caller)
    try:
        yield
    finally:
        _caller.reset(token)
