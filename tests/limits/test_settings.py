"""Limits whose defaults take too long to reach, set low, under a cap."""

import asyncio
import itertools

import pytest

from segue import errors
from tests.gateway.support import Raw, RawProvider, chunk, sse
from tests.support.runs import clerk

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.usefixtures("usual_cap")]

PROVIDER = RawProvider
LIMITS = {"request_bytes": 10_000, "tool_timeout": 0.05, "provider_silence": 0.1, "live_runs": 20}
SETTINGS = clerk() | {"limits": LIMITS}


async def test_a_request_far_over_the_limit_is_refused_as_clearly(client):
    with pytest.raises(errors.LimitError, match=r"limits\.request_bytes"):
        await client.generate("x" * 100_000).result()


async def test_a_tool_is_given_up_at_its_timeout(client):
    result = await client.call_tool("charge", {"card": "a", "seconds": 60})
    assert (result.success, result.outcome_unknown) == (False, True)
    assert "0.05" in result.message


@pytest.mark.parametrize(
    "piece",
    [None, b": still here\n\n", sse(chunk(tool_calls=[{"index": 0, "function": {"arguments": ""}}]))],
    ids=["silence", "comments", "empty arguments"],
)
async def test_a_provider_that_says_nothing_is_given_up(client, process, piece):
    process.provider.plays(Raw(itertools.repeat(piece * 100) if piece else b"", ending="hang"))
    with pytest.raises(errors.ProviderTimeoutError, match=r"limits\.provider_silence"):
        await client.generate("Go.").result()


async def test_a_burst_of_ten_times_the_live_runs(client, process):
    refund = {"function": {"name": "refund", "arguments": '{"card": "a"}'}}  # it waits for an approval
    process.provider.plays(Raw(sse(chunk(tool_calls=[refund], finish="tool_calls"))))
    starts = (client.respond("clerk", "Go.").start() for _ in range(200))
    outcomes = await asyncio.gather(*starts, return_exceptions=True)
    refusals = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
    assert all(type(error) is errors.LimitError and "live_runs" in str(error) for error in refusals)
    assert len(await client.list_runs(status=["running", "needs_approval"])) <= 20 and refusals
