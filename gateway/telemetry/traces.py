"""OpenTelemetry spans, under the GenAI and MCP conventions.

With no exporter set, a caller's trace still passes through to the upstream, and a call that
carries none pays nothing. The provider is not the global one, so no library adds spans to it.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

CARRIERS = ("traceparent", "tracestate")

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
# Baggage is left behind: it is the caller's, and could hold anything.
_PROPAGATOR = TraceContextTextMapPropagator()
_UNTRACED = nullcontext(trace.INVALID_SPAN)
_tracer: trace.Tracer | None = None


@contextmanager
def exporting() -> Iterator[None]:
    global _tracer
    if not any(os.environ.get(name) for name in _ENDPOINTS):
        yield
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME") or "tiergate"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("tiergate")
    try:
        yield
    finally:
        _tracer = None
        provider.shutdown()


def call_span(
    tool: str, carrier: Mapping[str, str] | None, *, over_mcp: bool
) -> AbstractContextManager[Span]:
    if _tracer is None and not carrier:
        return _UNTRACED
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
    if over_mcp:
        attributes["mcp.method.name"] = "tools/call"
    name = f"{'tools/call' if over_mcp else 'execute_tool'} {tool}"
    parent = _PROPAGATOR.extract(carrier or {}, context.Context())
    return _span(name, SpanKind.SERVER, attributes, parent)


def attempt_span(name: str, attributes: dict[str, Any]) -> AbstractContextManager[Span]:
    return _UNTRACED if _tracer is None else _span(name, SpanKind.CLIENT, attributes, None)


def mark_failed(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def carried() -> dict[str, str]:
    """What continues the current trace upstream."""
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier)
    return carrier


def _span(
    name: str, kind: SpanKind, attributes: dict[str, Any], parent: context.Context | None
) -> AbstractContextManager[Span]:
    if _tracer is None:
        return trace.use_span(trace.get_current_span(parent))
    # An exception's text may quote what it choked on.
    return _tracer.start_as_current_span(
        name, parent, kind, attributes, record_exception=False, set_status_on_exception=False
    )
