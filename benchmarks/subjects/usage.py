"""Usage summaries over a ledger of 30 days, 1,000 users, 9 agents and 4 models."""

import random
from functools import partial
from statistics import median

from benchmarks.databases import each_database
from benchmarks.processes import seconds_of
from benchmarks.report import Figure
from segue import pb
from segue_services.core.caller import Caller
from segue_services.core.ids import timestamp
from segue_services.runs.usage import LARGEST_REPORT_PAGE, UsageReports
from segue_services.store import ledger
from segue_services.store.tables.usage import DAY_MICROS

START, SPAN = 20_000 * DAY_MICROS, 30 * DAY_MICROS
REPORTS = {
    "in all": pb.GetUsageRequest(),
    "by day and model": pb.GetUsageRequest(group_by=[pb.USAGE_KEY_DAY, pb.USAGE_KEY_MODEL]),
    "by agent, from midday": pb.GetUsageRequest(
        group_by=[pb.USAGE_KEY_AGENT], start_time=timestamp(START + DAY_MICROS // 2)
    ),
    "by tenant": pb.GetUsageRequest(group_by=[pb.USAGE_KEY_TENANT]),
    "by user": pb.GetUsageRequest(group_by=[pb.USAGE_KEY_USER]),
}


def rows_of(numbers, records, chance):
    usage = pb.Usage(input_tokens=900, output_tokens=200, cost_nanos=1)
    row = ledger.row_of(Caller(), pb.UsageRecord(provider="paced", usage=usage))
    for number in numbers:
        agent, model, user = (f"n{chance.randrange(kinds)}" for kinds in (9, 4, 1000))
        place = {
            "id": f"{number:09}",
            "run_id": f"{number // 5:09}",
            "time": START + number * SPAN // records,
        }
        yield row | place | {"agent": agent, "role": agent, "model": model, "user_id": user}


async def every_page(reports, records):
    keys = [pb.USAGE_KEY_DAY, pb.USAGE_KEY_USER, pb.USAGE_KEY_MODEL]
    request, calls = pb.GetUsageRequest(group_by=keys, page_size=LARGEST_REPORT_PAGE), 0
    while request.page_token or not calls:
        page = await reports.get_usage(request)
        request.page_token, calls = page.next_page_token, calls + sum(row.calls for row in page.rows)
    if calls != records:
        raise RuntimeError("The pages miss records.")


async def measure(rig):
    records, chance = rig.size(1_000_000), random.Random(1)
    async for database, _, stores in each_database(rig):
        for start in range(0, records, 5000):
            rows = list(rows_of(range(start, start + 5000), records, chance))
            await stores.db.write(partial(ledger.book, rows=rows))
        for name, request in REPORTS.items():
            report = partial(UsageReports(stores.db).get_usage, request)
            skipped = -(-records // 60) if request.HasField("start_time") else 0
            if (await report()).total.cost_nanos != records - skipped:
                raise RuntimeError(f"The summary {name} misses records.")
            taken = median(await seconds_of(report, 3))
            yield Figure(f"{database}, {records:,} records: {name}", taken, "ms", at_most=1000)
        (taken,) = await seconds_of(partial(every_page, UsageReports(stores.db), records), 1)
        yield Figure(f"{database}, {records:,} records: all pages by day, user and model", taken, "s")
