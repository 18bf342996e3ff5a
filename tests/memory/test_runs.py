"""Listing runs."""

from segue import pb
from tests.support.runs import clerk, run_of, turn


async def test_statuses_that_do_not_exist_match_nothing_however_many(serve, store_config):
    server = await serve(clerk() | store_config)
    run = await run_of(turn(server))
    for first, expected in ((0, [run.id]), (10, [])):
        listed = await server.runs.list_runs(pb.ListRunsRequest(statuses=range(first, 190_000)))
        assert [each.id for each in listed.runs] == expected
