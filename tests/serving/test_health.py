import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub
from prometheus_client import REGISTRY

from segue import pb
from segue_services.serving import health
from segue_services.serving.rpcs import SERVICES
from tests.serving.support import get
from tests.support import stores
from tests.support.runs import clerk, run_of, turn
from tests.support.servers import eventually


async def serving(server, name):
    reply = await HealthStub(server.channel).Check(HealthCheckRequest(service=name))
    return reply.status == HealthCheckResponse.SERVING


async def test_health_and_reflection_need_no_key(serve):
    server = await serve()
    names = [service.full_name for service in SERVICES.values()]
    for name in ("", "liveness", "readiness", *names):
        assert await serving(server, name)
    questions = [ServerReflectionRequest(list_services="")]
    questions += [ServerReflectionRequest(file_containing_symbol=name) for name in names]
    listed, *files = [r async for r in ServerReflectionStub(server.channel).ServerReflectionInfo(questions)]
    assert {service.name for service in listed.list_services_response.service} > set(names)
    assert all(file.file_descriptor_response.file_descriptor_proto for file in files)


@pytest.fixture(autouse=True)
def quick_checks(monkeypatch):
    monkeypatch.setattr(health, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.5)


async def reported(server, store, up):
    await eventually(lambda: REGISTRY.get_sample_value("segue_store_up", {"store": store}) == up)
    assert await serving(server, store) == up


async def test_an_outage_of_postgres_ends_readiness_and_not_liveness(serve):
    with stores.Postgres() as postgres:
        server = await serve({"database_url": postgres.create_database()}, services=["memory"])
        postgres.stop()
        await reported(server, "postgres", up=False)
        assert not await serving(server, "readiness") and await serving(server, "liveness")
        status, text = await get(server.http_url + "/readyz")
        assert status == 503 and "Postgres fails" in text
        assert (await get(server.http_url + "/healthz"))[0] == 200
        postgres.start()
        await eventually(lambda: serving(server, "readiness"))
        await server.memory.list_conversations(pb.ListConversationsRequest())
        await server.stop()


@pytest.mark.parametrize("fault", ["stopped", "silent", "full", "a replica"])
async def test_without_redis_a_process_says_so_and_serves_on(
    serve, provider, redis_server, closed_address, fault
):
    limits = {
        "providers": {"fake": provider.config(max_concurrency=2)},
        "tenants": {"default": {"requests_per_minute": 100}},
    }
    server = await serve(clerk() | limits | {"redis_url": redis_server.url})
    assert (await run_of(turn(server))).output == "Hello there."
    {
        "stopped": redis_server.stop,
        "silent": redis_server.freeze,
        "full": lambda: redis_server.command("CONFIG", "SET", "maxmemory", 1),
        "a replica": lambda: redis_server.command("REPLICAOF", *closed_address.split(":")),
    }[fault]()
    await reported(server, "redis", up=False)
    assert await serving(server, "readiness") and (await get(server.http_url + "/readyz"))[0] == 200
    assert (await run_of(turn(server))).output == "Hello there."
    redis_server.stop()
    redis_server.start()
    await reported(server, "redis", up=True)
    await server.stop()
