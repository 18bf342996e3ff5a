"""The SQL that lets a new run in: once for each request, within the limits, and in order of arrival."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from segue import pb
from segue.errors import LimitError
from segue_services.config.limits import Limits
from segue_services.core.caller import Caller
from segue_services.core.ids import now_micros
from segue_services.journal import rows
from segue_services.store.engines import lock
from segue_services.store.tables.runs import runs

_INSERT_RUN = runs.insert()
_BY_REQUEST = select(runs.c.id, runs.c.kind).where(
    *(runs.c[name] == bindparam(name) for name in ("tenant", "user_id", "request_id")),
    runs.c.request_id.is_not(None),
)
_LIVE_OF_TENANT = select(
    func.count(),
    func.count().filter(runs.c.user_id == bindparam("user_id")),
    func.count().filter(
        runs.c.conversation_id == bindparam("conversation_id"), runs.c.user_id == bindparam("user_id")
    ),
).where(runs.c.tenant == bindparam("tenant"), rows.LIVE)


@dataclass(slots=True)
class Arrival:
    caller: Caller
    run: pb.Run
    entries: list[pb.Entry]  # its first
    request_id: str
    metadata: Mapping[str, str]

    def row(self, owner: str, lease: int) -> dict[str, Any]:
        caller, run = self.caller, self.run
        return rows.summarize(run) | {
            "id": run.id,
            "tenant": caller.tenant,
            "user_id": caller.user,
            "key_id": caller.key_id,
            "key_role": caller.role,
            "request_id": self.request_id or None,
            "conversation_id": run.conversation_id,
            "kind": run.kind,
            "title": rows.searchable(run.input[: rows.TITLE_LENGTH]),
            "epoch": 1,
            "owner": owner,
            "lease_time": now_micros() + lease,
            "cancelled": False,
            "pruned": False,
            "request_metadata": pb.ToolContext(metadata=self.metadata).SerializeToString(),
        }


@dataclass(slots=True)
class Admission:
    run_id: str  # an earlier run's, when the request was made before
    queued: bool = False  # an earlier run of its conversation is unfinished


@dataclass(frozen=True, eq=False)
class Gate:
    limits: Limits
    owner: str
    lease: int

    def admit(self, connection: Connection, arrivals: list[Arrival]) -> list[Admission | LimitError]:
        # One tenant's arrivals take turns, so that its count, request ids and order hold across processes.
        for tenant in sorted({arrival.caller.tenant for arrival in arrivals}):
            lock(connection, f"arrivals {tenant}")
        outcomes: list[Admission | LimitError] = []
        batches = []
        for arrival in arrivals:
            row = arrival.row(self.owner, self.lease)
            if arrival.request_id and (known := by_request(connection, row)):
                outcomes.append(Admission(known.id))
                continue
            live, own, ahead = connection.execute(_LIVE_OF_TENANT, row).one()
            if refusal := self._too_many(arrival.caller, live, own):
                outcomes.append(refusal)
                continue
            connection.execute(_INSERT_RUN, row)
            batches.append(rows.batch_row(row["id"], 1, len(arrival.entries), arrival.entries))
            outcomes.append(Admission(row["id"], queued=ahead > 0))
        rows.append(connection, batches)
        return outcomes

    def _too_many(self, caller: Caller, of_tenant: int, of_user: int) -> LimitError | None:
        if of_tenant >= self.limits.live_runs:
            return LimitError(
                f"This tenant has {of_tenant:,} unfinished runs. Wait, or raise `limits.live_runs`."
            )
        if caller.role == "end_user" and of_user >= self.limits.end_user_live_runs:
            return LimitError(f"You have {of_user:,} unfinished requests. Wait for them, or cancel some.")
        return None


def by_request(connection: Connection, row: dict[str, Any]) -> Row[*tuple[Any, ...]] | None:
    return connection.execute(_BY_REQUEST, row).first()


def predecessor(connection: Connection, run_id: str) -> str | None:
    """The unfinished run that arrived in the same conversation just before this one."""
    me = runs.alias()
    same = (runs.c[name] == me.c[name] for name in ("tenant", "conversation_id", "user_id"))
    before = select(runs.c.id).where(me.c.id == run_id, *same, rows.LIVE, runs.c.number < me.c.number)
    return connection.execute(before.order_by(runs.c.number.desc()).limit(1)).scalar()
