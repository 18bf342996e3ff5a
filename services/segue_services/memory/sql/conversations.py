"""Conversations in SQL. Every agent turn appends twice, so those writes share their statements."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Dialect,
    Insert,
    LargeBinary,
    ScalarSelect,
    Select,
    String,
    bindparam,
    case,
    delete,
    exists,
    func,
    select,
    update,
)

from segue import pb
from segue.errors import NotFoundError
from segue_services.core.caller import current_caller
from segue_services.memory.sql.digests import digest
from segue_services.memory.store import PAGE_BYTES, Turn, conversation_at
from segue_services.store.engines import upsert
from segue_services.store.scope import TENANT, USER, owned
from segue_services.store.tables.memory import conversations, memories, messages
from segue_services.store.tables.runs import runs

_CONVERSATION = bindparam("conversation", type_=String)
_THIS = owned(conversations) & (conversations.c.id == _CONVERSATION)
_INSIDE = owned(messages) & (messages.c.conversation_id == _CONVERSATION)


def _number_of(parameter: str) -> ScalarSelect[int]:
    named = select(messages.c.number).where(messages.c.digest == bindparam(parameter))
    return named.correlate(None).scalar_subquery()


_LISTING = {
    "time": bindparam("last_time", type_=BigInteger),
    "content": bindparam("listing", type_=LargeBinary),
}
# A retry of an old append must not list its message as the last.
_RELISTING = {
    name: case((_number_of("last").is_(None), value), else_=conversations.c[name])
    for name, value in _LISTING.items()
}
_CONTINUE = update(conversations).where(_THIS, _number_of("after").is_not(None)).values(_RELISTING)
_LATEST = (
    select(messages.c.content).where(_INSIDE).order_by(messages.c.number.desc()).limit(bindparam("most"))
)


def _page(*conditions: ColumnElement[bool]) -> Select[bytes]:
    """Measures the latest messages, and reads those up to the second that passes `PAGE_BYTES`."""
    size = func.length(messages.c.content).label("size")
    sizes = _LATEST.with_only_columns(messages.c.number, size).where(*conditions).subquery().c
    later = func.sum(sizes.size).over(order_by=sizes.number.desc(), rows=(None, -2)).label("later")
    sums = select(sizes.number, later).subquery().c
    fitting = select(sums.number).where(func.coalesce(sums.later, 0) <= PAGE_BYTES)
    return select(messages.c.content).where(messages.c.number.in_(fitting)).order_by(messages.c.number)


_LAST_PAGE, _EARLIER_PAGE = _page(), _page(messages.c.number < _number_of("before"))
_HAS_MEMORIES = exists().where(owned(memories))
_HAS_RUN = exists().where(runs.c.id == bindparam("run"))
# It includes the turn's own message, so that there is always a row to carry the two facts.
_TURN = _LATEST.add_columns(_HAS_MEMORIES, _HAS_RUN).where(
    messages.c.number <= _number_of("last"), ~messages.c.is_error | (messages.c.digest == bindparam("last"))
)
_DELETE = delete(conversations).where(_THIS)


@cache
def _inserts(dialect: Dialect) -> tuple[Insert, Insert]:
    start = upsert(dialect, conversations).values(tenant=TENANT, user_id=USER, id=_CONVERSATION, **_LISTING)
    return (
        start.on_conflict_do_update(index_elements=conversations.primary_key, set_=_RELISTING),
        upsert(dialect, messages).on_conflict_do_nothing().inline(),
    )


class MissingMessageError(Exception):
    """An append's `after_id` is not in its conversation."""


@dataclass(frozen=True, slots=True)
class Append:
    """An append as parameters, which name the caller because a grouped write has none."""

    parameters: dict[str, Any]
    rows: list[dict[str, Any]]

    @classmethod
    def of(
        cls, conversation_id: str, batch: Sequence[pb.StoredMessage], after_id: str = "", history: int = 0
    ) -> "Append":
        caller, last = current_caller(), batch[-1]
        parameters = {
            TENANT.key: caller.tenant,
            USER.key: caller.user,
            "conversation": conversation_id,
            "run": caller.run_id,
            "after": after_id and digest(conversation_id, after_id),
            "last": digest(conversation_id, last.id),
            "last_time": last.time.ToMicroseconds(),
            "listing": conversation_at(conversation_id, last).SerializeToString(),
            "most": history + 1,
        }
        place = {"tenant": caller.tenant, "user_id": caller.user, "conversation_id": conversation_id}
        rows = [
            place
            | {"digest": digest(conversation_id, m.id), "is_error": m.is_error, "content": _content_of(m)}
            for m in batch
        ]
        return cls(parameters, rows)


def _content_of(message: pb.StoredMessage) -> bytes:
    if message.metadata:  # it may hold the user's tokens, and nothing here would read it back
        message = pb.StoredMessage.FromString(message.SerializeToString())
        message.ClearField("metadata")
    return message.SerializeToString()


def append(connection: Connection, appends: list[Append]) -> list[None]:
    """Writes the conversation's row first. That locks it, so a deletion is wholly before or after."""
    start, add = _inserts(connection.dialect)
    if starting := [a.parameters for a in appends if not a.parameters["after"]]:
        connection.execute(start, starting)
    continuing = [a.parameters for a in appends if a.parameters["after"]]
    if continuing and connection.execute(_CONTINUE, continuing).rowcount < len(continuing):
        raise MissingMessageError  # the database then tries each write of the group alone
    connection.execute(add, [row for a in appends for row in a.rows])
    return [None] * len(appends)


def begin_turns(connection: Connection, appends: list[Append]) -> list[Turn]:
    append(connection, appends)
    turns = []
    for each in appends:
        (_, has_memories, has_run), *earlier = connection.execute(_TURN, each.parameters).all()
        if each.parameters["run"] and not has_run:  # its owner has yet to notice, and must not revive it
            raise NotFoundError("This run was deleted with its conversation.")
        turns.append(Turn([pb.StoredMessage.FromString(row[0]) for row in reversed(earlier)], has_memories))
    return turns


def read(connection: Connection, conversation_id: str, before_id: str, limit: int) -> list[pb.StoredMessage]:
    parameters = {
        "conversation": conversation_id,
        "before": digest(conversation_id, before_id),
        "most": limit,
    }
    contents = connection.scalars(_EARLIER_PAGE if before_id else _LAST_PAGE, parameters)
    return list(map(pb.StoredMessage.FromString, contents))


def remove(connection: Connection, conversation_id: str) -> bool:
    return connection.execute(_DELETE, {"conversation": conversation_id}).rowcount > 0
