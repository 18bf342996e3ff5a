"""Usage reports equal a plain sum of the ledger."""

import random
from base64 import urlsafe_b64encode
from collections import Counter
from datetime import UTC, datetime

import pytest

from segue import pb
from segue.errors import InvalidRequestError, PermissionDeniedError
from segue_services.config import Config
from segue_services.core.caller import Caller, acting_as
from segue_services.core.ids import now_micros, timestamp
from segue_services.runs.usage import UsageReports
from segue_services.store import ledger, open_stores
from segue_services.store.spend import spent_this_month
from segue_services.store.tables.usage import DAY_MICROS

HOUR = DAY_MICROS // 24
START = 20_000 * DAY_MICROS
KEYS = {"day": 1, "agent": 2, "role": 3, "model": 4, "provider": 5, "user_id": 6, "key_id": 7, "tenant": 8}


@pytest.fixture
async def db(store_config):
    async with open_stores(Config.model_validate(store_config)) as stores:
        yield stores.db


def row(id, time, caller=None, settled=True, labels=(), **usage):
    record = pb.UsageRecord(id=id, usage=usage, **dict(labels))
    return ledger.row_of(caller or Caller(), record, settled=settled) | {"time": time}


async def book(db, *rows):
    await db.write(lambda connection: ledger.book(connection, list(rows)))


async def pages(call, request):
    while True:
        yield (page := await call(request))
        request.page_token = page.next_page_token
        if not request.page_token:
            return


def random_rows(pick):
    for n in range(300):
        caller = Caller(pick(["a", "b"]), pick(["", "u_1", "u-1"]), key_id=pick("kl"), run_id=pick("rs"))
        labels = {name: pick(["", "x", "日本"]) for name in ("agent", "role", "model", "provider")}
        made = row(f"{n:03}", START + pick(range(96)) * HOUR, caller, labels=labels, cost_nanos=2**53 + n)
        yield made | {"day": str(datetime.fromtimestamp(made["time"] / 1e6, UTC).date())}


async def test_any_grouping_range_and_caller_sums_exactly(db):
    chance = random.Random(1)
    rows = list(random_rows(chance.choice))
    await book(db, *({name: r[name] for name in r if name != "day"} for r in rows))
    for _ in range(60):
        names = chance.sample(list(KEYS), chance.randrange(3))
        start, end = sorted(START + chance.randrange(-2, 18) * 6 * HOUR for _ in range(2))
        caller, run_id = Caller("a", chance.choice(["", "u_1"])), chance.choice(["", "", "r"])
        expected = Counter({(): 0} if not names else {})
        for r in rows:
            mine = r["tenant"] == "a" and caller.user in ("", r["user_id"])
            seen = mine or ("tenant" in names and not caller.user)
            if seen and start <= r["time"] < end and run_id in ("", r["run_id"]):
                expected[tuple(r[name] for name in names)] += r["cost_nanos"]
        request = pb.GetUsageRequest(group_by=[KEYS[name] for name in names], run_id=run_id, page_size=4)
        request.MergeFrom(pb.GetUsageRequest(start_time=timestamp(start), end_time=timestamp(end)))
        with acting_as(caller):
            report = [page async for page in pages(UsageReports(db).get_usage, request)]
        assert [(tuple(r.keys), r.usage.cost_nanos) for p in report for r in p.rows] == sorted(
            expected.items()
        )
        assert {page.total.cost_nanos for page in report} == {expected.total()}


async def test_a_call_counts_once_when_it_settles(db):
    reports, now = UsageReports(db), now_micros()
    with acting_as(Caller()):
        await book(db, row("a", START, settled=False, input_tokens=99))
        assert (await reports.get_usage(pb.GetUsageRequest())).rows == [pb.UsageRow(usage={})]
        assert not (await reports.list_usage_records(pb.ListUsageRecordsRequest())).records
        for tokens in (7, 8):
            await book(db, row("a", now, input_tokens=tokens, cost_unknown=True))
        await book(db, row("b", now, output_tokens=2, cost_nanos=5))
        usage = pb.Usage(input_tokens=7, output_tokens=2, cost_nanos=5, cost_unknown=True)
        assert (await reports.get_usage(pb.GetUsageRequest())).rows == [pb.UsageRow(usage=usage, calls=2)]


async def test_a_report_has_larger_pages_than_other_lists(db):
    await book(db, *(row(str(n), START, Caller(user=f"{n:04}"), output_tokens=1) for n in range(1500)))
    with acting_as(Caller()):
        request = pb.GetUsageRequest(group_by=[pb.USAGE_KEY_USER], page_size=2000)
        report = await UsageReports(db).get_usage(request)
    assert (len(report.rows), report.total.output_tokens, report.next_page_token) == (1500, 1500, "")


async def test_a_name_too_long_for_an_index_is_still_booked(db):
    name = random.Random(1).randbytes(5000).hex()
    await book(db, row("a", START, Caller(run_id="r"), labels={"model": name}))
    with acting_as(Caller()):
        for run_id in ("", "r"):
            request = pb.GetUsageRequest(group_by=[pb.USAGE_KEY_MODEL], run_id=run_id)
            assert [r.keys for r in (await UsageReports(db).get_usage(request)).rows] == [[name[:128]]]


async def test_records_are_paged_latest_first_for_their_user(db):
    ana = Caller(user="ana")
    await book(db, *(row(id, time, ana) for id, time in zip("abcd", (3, 2, 2, 1), strict=True)))
    await book(db, row("ben", 5, Caller(user="ben")), row("acme", 5, Caller("acme", "ana")))
    for caller, expected in ((ana, ["a", "c", "b", "d"]), (Caller(), ["ben", "a", "c", "b", "d"])):
        with acting_as(caller):
            listed = pages(UsageReports(db).list_usage_records, pb.ListUsageRecordsRequest(page_size=2))
            assert [record.id async for page in listed for record in page.records] == expected


async def test_spend_starts_with_the_month(db):
    month = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    first, ana = int(month.timestamp()) * 1_000_000, Caller(user="ana")
    await book(db, row("old", first - 1, ana, cost_nanos=100), row("new", first, ana, cost_nanos=10))
    await book(db, row("ben", first, Caller(user="ben"), cost_nanos=1, input_tokens=2, output_tokens=3))
    with acting_as(ana):
        assert await db.read(spent_this_month) == (11, 5)
        assert await db.read(lambda connection: spent_this_month(connection, by_user=True)) == (10, 0)


async def test_bad_reports_are_refused(db):
    reports = UsageReports(db)
    with acting_as(Caller(role="client")):
        with pytest.raises(PermissionDeniedError):
            await reports.get_usage(pb.GetUsageRequest(group_by=[pb.USAGE_KEY_TENANT]))
        for fields in (
            {"group_by": [0]},
            {"group_by": [1, 1]},
            {"start_time": {"seconds": 2}, "end_time": {"seconds": 1}},
            {"end_time": {"nanos": -1}},
            {"run_id": "\0"},
            {"group_by": [2], "page_token": urlsafe_b64encode(rb'["\u0000"]').decode()},
        ):
            with pytest.raises(InvalidRequestError):
                await reports.get_usage(pb.GetUsageRequest(**fields))
