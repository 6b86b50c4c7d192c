"""OpenTelemetry spans, under the GenAI and MCP conventions.

With no exporter set, a caller's trace still passes through to the upstream, and a call that
carries none pays nothing. The provider is not the global one, so no library adds spans to it.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import structlog
from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from policies.values.errors import Invalid

CARRIERS = ("traceparent", "tracestate")

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_PROTOCOLS = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
_EXPORTERS = {
    "console": ("opentelemetry.sdk.trace.export", "ConsoleSpanExporter"),
    "http/protobuf": ("opentelemetry.exporter.otlp.proto.http.trace_exporter", "OTLPSpanExporter"),
    "grpc": ("opentelemetry.exporter.otlp.proto.grpc.trace_exporter", "OTLPSpanExporter"),
}
# Baggage is left behind: it is the caller's, and could hold anything.
_PROPAGATOR = TraceContextTextMapPropagator()
_UNTRACED = nullcontext(trace.INVALID_SPAN)
_tracer: trace.Tracer | None = None


def _chosen_exporter() -> str | None:
    """Raises `Invalid` if the variables ask for one that cannot be had."""
    default = "otlp" if any(os.environ.get(name) for name in _ENDPOINTS) else "none"
    exporter = _chosen(("OTEL_TRACES_EXPORTER",), default, ("otlp", "console", "none"))
    if exporter == "none" or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    if exporter == "console":
        return exporter
    protocol = _chosen(_PROTOCOLS, "http/protobuf", ("http/protobuf", "grpc"))
    if protocol == "grpc" and find_spec("opentelemetry.exporter.otlp.proto.grpc") is None:
        raise Invalid(
            "OTEL_EXPORTER_OTLP_PROTOCOL: grpc needs the package "
            "opentelemetry-exporter-otlp-proto-grpc. Install it, or use http/protobuf (port 4318)"
        )
    return protocol


def _chosen(names: tuple[str, ...], default: str, choices: tuple[str, ...]) -> str:
    for name in names:
        if (value := os.environ.get(name, "").strip().lower()) in choices:
            return value
        if value:
            raise Invalid(f"{name}: it must be {' or '.join(choices)}")
    return default


@contextmanager
def exporting() -> Iterator[None]:
    global _tracer
    try:
        exporter = _chosen_exporter()
    except Invalid as error:
        # A cluster sets these for all its pods, and traces are not worth an outage.
        structlog.get_logger().error("traces are not exported", cause=str(error))
        exporter = None
    if exporter is None:
        yield
        return
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME") or "tiergate"
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    module, kind = _EXPORTERS[exporter]
    provider.add_span_processor(BatchSpanProcessor(getattr(import_module(module), kind)()))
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
    return _span(name, SpanKind.SERVER if over_mcp else SpanKind.INTERNAL, attributes, parent)


def attempt_span(name: str, attributes: dict[str, Any]) -> AbstractContextManager[Span]:
    return _UNTRACED if _tracer is None else _span(name, SpanKind.CLIENT, attributes, None)


def mark_failed(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def carried() -> dict[str, str]:
    """What continues the current trace upstream."""
    carrier: dict[str, str] = {}
    if current := context.get_current():
        _PROPAGATOR.inject(carrier, current)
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
