"""Reports on the ledger. A call appears in them once it has settled."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Integer,
    Select,
    Table,
    cast,
    func,
    literal_column,
    select,
    true,
    tuple_,
    union_all,
)

from segue import pb
from segue.errors import InvalidRequestError, PermissionDeniedError
from segue.fold import add_usage
from segue_services.core.caller import current_caller
from segue_services.core.ids import check_id, timestamp
from segue_services.core.paging import cut_page, page_key, page_size
from segue_services.core.times import micros_of
from segue_services.store import Database
from segue_services.store.ledger import USAGE_FIELDS
from segue_services.store.scope import visible
from segue_services.store.tables.runs import ledger
from segue_services.store.tables.usage import DAY_MICROS, LABEL_CHARACTERS, LABELS, tenant_usage, user_usage

LARGEST_REPORT_PAGE = 50_000  # a page costs a pass over its whole range, so few must do

_COLUMNS = {
    pb.USAGE_KEY_DAY: "day",
    pb.USAGE_KEY_AGENT: "agent",
    pb.USAGE_KEY_ROLE: "role",
    pb.USAGE_KEY_MODEL: "model",
    pb.USAGE_KEY_PROVIDER: "provider",
    pb.USAGE_KEY_USER: "user_id",
    pb.USAGE_KEY_KEY: "key_id",
    pb.USAGE_KEY_TENANT: "tenant",
}
_SUMS = ("calls", *USAGE_FIELDS)
_RECORD_FIELDS = ("id", "provider", "model", "run_id", "agent", "role", "step")
_LAST_DAY = (date.max - date(1970, 1, 1)).days

# A record, in the shape of a day's sums.
_RECORD: dict[str, ColumnElement[Any]] = {column.name: column for column in ledger.c} | {
    "day": ledger.c.time // literal_column(str(DAY_MICROS), BigInteger),
    **{name: func.substr(ledger.c[name], 1, LABEL_CHARACTERS) for name in LABELS},
    "calls": literal_column("1"),
    "cost_unknown": cast(ledger.c.cost_unknown, Integer),
    "estimated": cast(ledger.c.estimated, Integer),
}


class UsageReports:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def get_usage(self, request: pb.GetUsageRequest) -> pb.GetUsageResponse:
        names = _group_names(request)
        size = page_size(request.page_size, LARGEST_REPORT_PAGE)
        after = page_key(request.page_token, *(int if name == "day" else str for name in names))
        page, width = _sums(request, names, after).limit(size + 1), len(names)

        def report(connection: Connection) -> pb.GetUsageResponse:
            rows, token = cut_page(connection.execute(page).all(), size, lambda row: row[:width])
            response = pb.GetUsageResponse(next_page_token=token, total=pb.Usage())
            for row in rows:
                calls, *amounts = row[width:]
                response.rows.add(keys=map(_key_text, row[:width]), calls=calls, usage=_usage_of(amounts))
            if after is not None or token:
                response.total.CopyFrom(_usage_of(connection.execute(_sums(request, [], None)).one()[1:]))
            else:
                for shown in response.rows:
                    add_usage(response.total, shown.usage)
            return response

        return await self._db.read(report)

    async def list_usage_records(self, request: pb.ListUsageRecordsRequest) -> pb.ListUsageRecordsResponse:
        size = page_size(request.page_size)
        query = select(*ledger.c["time", *_RECORD_FIELDS, *USAGE_FIELDS])
        query = query.where(_settled(visible(ledger), request.run_id))
        if after := page_key(request.page_token, int, str):
            query = query.where(tuple_(ledger.c.time, ledger.c.id) < after)
        query = query.order_by(ledger.c.time.desc(), ledger.c.id.desc()).limit(size + 1)
        rows = await self._db.read(lambda connection: connection.execute(query).all())
        shown, token = cut_page(rows, size, lambda row: (row.time, row.id))
        return pb.ListUsageRecordsResponse(records=map(_record_of, shown), next_page_token=token)


def _group_names(request: pb.GetUsageRequest) -> list[str]:
    names = [_COLUMNS.get(key, "") for key in request.group_by]
    if "" in names or len(set(names)) < len(names):
        known = ", ".join(map(pb.UsageKey.Name, _COLUMNS))
        raise InvalidRequestError(f"group_by takes each of these at most once: {known}.")
    if "tenant" in names and current_caller().role != "operator":
        raise PermissionDeniedError("Only an operator's key may group usage by tenant.")
    return names


def _sources(request: pb.GetUsageRequest, names: list[str]) -> Iterator[Select[Any]]:
    """The rows to sum: daily sums for whole days, and records for the hours before and after them."""
    start = micros_of("start_time", request.start_time)
    end = micros_of("end_time", request.end_time) if request.HasField("end_time") else _LAST_DAY * DAY_MICROS
    if end < start:
        raise InvalidRequestError("end_time must not be before start_time.")
    user = current_caller().user

    def scope(table: Table) -> ColumnElement[bool]:
        return true() if pb.USAGE_KEY_TENANT in request.group_by and not user else visible(table)

    def records(since: int, until: int) -> Select[Any]:
        columns = (_RECORD[name].label(name) for name in (*names, *_SUMS))
        return select(*columns).where(
            _settled(scope(ledger), request.run_id), ledger.c.time.between(since, until - 1)
        )

    first, last = -(-start // DAY_MICROS), end // DAY_MICROS
    if request.run_id or first > last:
        yield records(start, end)
    else:
        days = user_usage if user or "user_id" in names else tenant_usage
        yield select(*days.c[*names, *_SUMS]).where(scope(days), days.c.day.between(first, last - 1))
        for since, until in ((start, first * DAY_MICROS), (last * DAY_MICROS, end)):
            if since < until:
                yield records(since, until)


def _settled(scope: ColumnElement[bool], run_id: str) -> ColumnElement[bool]:
    if not run_id:
        return scope & ledger.c.settled
    # IS TRUE hides the scope from SQLite, which would walk the tenant's whole ledger by time.
    return scope.self_group().is_(true()) & ledger.c.settled & (ledger.c.run_id == check_id("run_id", run_id))


def _sums(request: pb.GetUsageRequest, names: list[str], after: tuple[Any, ...] | None) -> Select[Any]:
    columns = union_all(*_sources(request, names)).subquery().c
    keys = [columns[name] for name in names]
    sums = (cast(func.coalesce(func.sum(columns[name]), 0), BigInteger).label(name) for name in _SUMS)
    query = select(*keys, *sums).group_by(*keys).order_by(*keys)
    return query.where(tuple_(*keys) > after) if after else query


def _key_text(key: str | int) -> str:
    return key if isinstance(key, str) else str(date(1970, 1, 1) + timedelta(days=key))


def _usage_of(amounts: Sequence[int]) -> pb.Usage:
    """From a value for each of `USAGE_FIELDS`. A flag's is how many calls had it."""
    fields: dict[str, Any] = dict(zip(USAGE_FIELDS, amounts, strict=True))
    return pb.Usage(**fields | {flag: fields[flag] > 0 for flag in ("cost_unknown", "estimated")})


def _record_of(row: Sequence[Any]) -> pb.UsageRecord:
    time, *values = row
    fields = dict(zip(_RECORD_FIELDS, values, strict=False))
    return pb.UsageRecord(**fields, usage=_usage_of(values[len(fields) :]), time=timestamp(time))
