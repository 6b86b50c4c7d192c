"""Metrics, traces and logs, from a gateway with two workers."""

import asyncio
import json
from hashlib import sha256

import aiohttp
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from structlog.testing import capture_logs

from gateway.telemetry.traces import call_span, exporting
from tests.support.gateway import Gateway, eventually
from tests.support.project import SPEND, Project
from tests.support.upstream import Upstream, reply

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"


@pytest.fixture(scope="module")
async def collector():
    async with Upstream() as collector:
        collector.script("/v1/traces", reply())
        yield collector


@pytest.fixture(scope="module")
async def observed(gateway, collector):
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        environment.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
        replica = await Gateway(gateway.database_url, "--workers", "2").__aenter__()
    yield replica
    await replica.__aexit__()


@pytest.fixture
async def watched(observed, upstream):
    """With a connection for each request, so that both workers get some."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
        yield Project(session, [observed], upstream)


async def scrape(project):
    families = text_string_to_metric_families((await project.get("/metrics")).text)
    return {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}


async def test_metrics_add_up_over_workers_and_gain_no_series(watched):
    await watched.tool("update", "mutation")
    await watched.tool("restart", "admin")
    before = await scrape(watched)

    await asyncio.gather(*(watched.call("update", {"n": n}, run=f"r{n}") for n in range(40)))
    await watched.call("made_up")
    await watched.call("restart")

    for after in await asyncio.gather(*(scrape(watched) for _ in range(6))):
        assert after.keys() == before.keys()
        rise = {name: after[name] - before[name] for name in after}
        assert rise["tiergate_calls_total", "mutation", "ok"] == 40
        assert rise["tiergate_upstream_duration_seconds_count", "mutation"] == 40
        assert rise["tiergate_calls_total", "none", "unknown_tool"] == 1
        assert after["tiergate_escalations_pending", "approval"] >= 1
        assert (after["tiergate_calls_in_flight",], after["tiergate_database_up",]) == (0, 1)


@pytest.mark.parametrize("door", ["rest", "mcp"])
async def test_the_callers_trace_runs_through_to_the_upstream(watched, upstream, collector, door):
    await watched.tool(door, "read_only")
    if door == "rest":
        headers = {"traceparent": TRACEPARENT, "baggage": "user=1"}
        await watched.post("/v1/tools/rest/calls", watched.agent, {}, headers=headers)
    else:
        params = {"name": "mcp", "arguments": {}, "_meta": {"traceparent": TRACEPARENT}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }
        await watched.post("/mcp", watched.agent, message, headers=headers)
    (sent,) = upstream.requests
    _, trace_id, attempt_id, _ = sent.headers["traceparent"].split("-")

    async def exported():
        batches = [ExportTraceServiceRequest.FromString(r.body) for r in collector.requests]
        scopes = [s for b in batches for r in b.resource_spans for s in r.scope_spans]
        spans = {span.span_id.hex(): span for scope in scopes for span in scope.spans}
        return attempt_id in spans and spans.get(spans[attempt_id].parent_span_id.hex())

    call = await eventually(exported)
    attributes = {pair.key: pair.value.string_value for pair in call.attributes}
    assert (trace_id, call.parent_span_id.hex()) == (TRACE, PARENT)
    assert call.name == {"rest": "execute_tool rest", "mcp": "tools/call mcp"}[door]
    assert (attributes["gen_ai.tool.name"], attributes["tiergate.status"]) == (door, "ok")
    assert "baggage" not in sent.headers


async def test_with_no_exporter_a_trace_passes_through(project, upstream):
    await project.tool("read", "read_only")

    for headers in ({"traceparent": TRACEPARENT}, {"traceparent": "nonsense"}, {}):
        await project.post("/v1/tools/read/calls", project.agent, {}, headers=headers)

    assert [r.headers.get("traceparent") for r in upstream.requests] == [TRACEPARENT, None, None]


async def test_logs_and_spans_name_a_call_and_hold_none_of_its_data(
    watched, observed, upstream, collector
):
    headers = {"Authorization": "Bearer upstream-secret"}
    url = upstream.url + "/pay/{card}"
    await watched.tool("pay", "financial", spend=SPEND, upstream={"url": url, "headers": headers})
    upstream.script("/pay/card-number", reply(body=b'{"receipt":"receipt-text"}'))

    paid = await watched.call("pay", {"amount": 1, "card": "card-number"})

    async def exported():
        return any(paid["call_id"].encode() in request.body for request in collector.requests)

    await eventually(exported)
    lines = [json.loads(line) for line in observed.log.splitlines() if "listening" not in line]
    (line,) = [line for line in lines if line.get("call_id") == paid["call_id"]]
    assert (line["run_id"], line["status"]) == ("run-1", "ok")
    assert line["result_hash"] == sha256(b'{"receipt":"receipt-text"}').hexdigest()[:16]
    everything = observed.log.encode() + b"".join(request.body for request in collector.requests)
    for secret in ("upstream-secret", "card-number", "receipt-text", watched.agent):
        assert secret.encode() not in everything


@pytest.mark.parametrize(
    ("name", "value", "logged"),
    [("TRACES_EXPORTER", "none", ""), ("EXPORTER_OTLP_PROTOCOL", "grpc", "use http/protobuf")],
)
def test_the_exporter_is_the_one_that_is_asked_for(monkeypatch, name, value, logged):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:9")
    monkeypatch.setenv(f"OTEL_{name}", value)

    with capture_logs() as logs, exporting(), call_span("act", None, over_mcp=False) as span:
        assert not span.is_recording()

    assert logged in "".join(line["cause"] for line in logs)
