"""Series stay few, whatever users and models name things."""

import random
import subprocess
import sys

import pytest
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

from segue import errors, pb
from tests.serving.support import get

# In a process of its own, since a flood uses up the room for invented names.
FLOOD = """
import random, sys
from prometheus_client import Histogram, generate_latest
from segue import pb
from segue_services.core import metrics

seconds = Histogram("segue_test_seconds", "", ("provider", "model"), buckets=(1,))
for label in ("tenant", "agent", "role", "provider", "model"):
    metrics.declare(label, ["mine"])
random.seed(1)
invented = [[f"{random.randrange(int(sys.argv[1]))}" + "x" * 500 for _ in range(5)] for _ in range(10_000)]
for names in [*invented, ["mine"] * 5]:
    usage = pb.Usage(input_tokens=2, output_tokens=1, cost_nanos=10**9)
    metrics.count_usage(*names[:3], pb.UsageRecord(provider=names[3], model=names[4], usage=usage))
    metrics.labelled(seconds, *names[3:]).observe(1)
print(generate_latest().decode())
"""


@pytest.mark.parametrize("names", [30, 10_000])
def test_invented_names_in_any_combination_leave_few_series_and_true_totals(names):
    text = subprocess.check_output([sys.executable, "-c", FLOOD, str(names)], text=True)
    families = {family.name: family.samples for family in text_string_to_metric_families(text)}
    tokens, cost = families["segue_tokens"], families["segue_cost_dollars"]
    assert len(cost) <= 252 and len(tokens) <= 504 and len(families["segue_test_seconds"]) <= 252 * 4
    assert max(len(value) for sample in cost for value in sample.labels.values()) <= 100
    assert sum(sample.value for sample in tokens) == 3 * 10_001
    assert sum(sample.value for sample in cost) == 10_001
    assert [sample.value for sample in cost if set(sample.labels.values()) == {"mine"}] == [1]


def series():
    return {(s.name, *s.labels.values()): s.value for family in REGISTRY.collect() for s in family.samples}


async def test_users_and_wrong_keys_add_no_series(serve):
    server = await serve(services=["memory"])

    async def pass_through(count):
        for _ in range(count):
            await server.acting(user=str(random.random())).memory.list_memories(pb.ListMemoriesRequest())
            with pytest.raises(errors.UnauthenticatedError):
                await server.acting(key=str(random.random())).memory.list_memories(pb.ListMemoriesRequest())

    await pass_through(1)
    before = series()
    await pass_through(500)
    after = series()
    assert after.keys() == before.keys()
    for code in ("OK", "UNAUTHENTICATED"):
        key = "segue_rpcs_total", "memory", "ListMemories", code
        assert after[key] - before[key] == 500


async def test_a_metrics_key_reads_the_metrics_and_nothing_else(serve, monkeypatch):
    monkeypatch.setenv("SEGUE_METRICS_KEY", "a-scraper-key\n")
    server = await serve()
    for key in "a-scraper-key", await server.create_key(role="metrics"):
        assert (await get(f"{server.http_url}/metrics", key))[0] == 200
        assert (await get(f"{server.http_url}/v1/models", key))[0] == 403


async def test_a_methods_first_call_and_first_fault_have_a_series_to_rise_from(serve):
    await serve(services=["memory"])
    for code in ("OK", "INTERNAL", "UNAVAILABLE"):
        assert ("segue_rpcs_total", "memory", "Forget", code) in series()
