"""The standard OpenTelemetry variables. The trace across processes is in test_split.py."""

import asyncio

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from segue import errors
from segue_services.core.tracing import span, traceparent
from segue_services.serving.telemetry import exporting_spans
from tests.support.collector import collecting_spans
from tests.support.provider import Reply
from tests.support.runs import clerk, events_of, run_of, turn, watch
from tests.support.servers import eventually


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    received = None

    async def Export(self, request, context):
        self.received = request
        return trace_service_pb2.ExportTraceServiceResponse()


async def test_spans_go_out_over_grpc_with_an_errors_class_and_not_its_text(monkeypatch):
    server, collector = grpc.aio.server(), Collector()
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    monkeypatch.setenv(
        "OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    )
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "renamed")

    def fail_in_a_span():
        with exporting_spans("segue"), pytest.raises(errors.ProviderError), span("work", {}, parent="junk"):
            raise errors.ProviderError("PRIVATE")

    await server.start()
    await asyncio.to_thread(fail_in_a_span)
    await server.stop(None)
    text = str(collector.received)
    assert "renamed" in text and "ProviderError" in text and "PRIVATE" not in text


async def test_a_run_that_is_taken_over_stays_in_its_trace(serve, provider, monkeypatch):
    provider.plays(Reply(wait=60), "Taken over.")
    async with collecting_spans() as (url, received):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        with exporting_spans("segue") as tracing:
            owner, other = await serve(clerk()), await serve(clerk())
            run_id = (await events_of(turn(owner), until="model_call"))[0].run_id
            await eventually(lambda: provider.open_streams)
            await owner.stop()
            assert (await run_of(watch(other, run_id))).output == "Taken over."
            await other.stop()
            await asyncio.to_thread(tracing.force_flush)
    [request] = [each for each in received["segue"] if each.name.endswith("/Respond")]
    owners = [each for each in received["segue"] if each.name.startswith("invoke_workflow")]
    assert [(each.trace_id, each.parent_span_id) for each in owners] == [
        (request.trace_id, request.span_id)
    ] * 2


@pytest.mark.parametrize("variables", [{}, {"OTEL_TRACES_EXPORTER": "console", "OTEL_SDK_DISABLED": "true"}])
def test_nothing_is_traced_unless_asked(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with exporting_spans("segue"), span("work", {}) as current:
        assert not current.is_recording() and traceparent() == ""


@pytest.mark.parametrize("name", ["OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_PROTOCOL"])
def test_an_unknown_choice_is_named(monkeypatch, name):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setenv(name, "pigeon")
    with pytest.raises(errors.ConfigError, match=f"{name} is 'pigeon'"), exporting_spans("segue"):
        pass
