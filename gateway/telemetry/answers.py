"""Accounting for an answer to a call: a count, a log line, and its span."""

import asyncio
from hashlib import sha256

import structlog
from msgspec import Raw
from opentelemetry.trace import INVALID_SPAN, Span

from gateway.telemetry import metrics, traces
from policies.config.tiers import Tier
from policies.values.envelope import Envelope, Status

_NO_FAULT = (Status.OK, Status.DUPLICATE, Status.PROCEED, Status.PENDING_APPROVAL)
log = structlog.get_logger()


def account(
    envelope: Envelope,
    *,
    project: str | None = None,
    agent: str | None = None,
    tool: str | None = None,
    tier: Tier | None = None,
    seconds: float | None = None,
    span: Span = INVALID_SPAN,
) -> None:
    trace_id = span.get_span_context().trace_id
    # Once the answer has left, so that its caller does not wait for this.
    asyncio.get_running_loop().call_soon(
        _count_and_log, envelope, project, agent, tool, tier, seconds, trace_id
    )
    if span.is_recording():
        attributes = {
            "gen_ai.tool.call.id": envelope.call_id,
            "gen_ai.conversation.id": envelope.run_id,
            "gen_ai.agent.id": agent,
            "tiergate.project": project,
            "tiergate.tier": tier and tier.value,
            "tiergate.status": envelope.status.value,
            "tiergate.executed": envelope.executed.value,
        }
        span.set_attributes({name: value for name, value in attributes.items() if value})
        if envelope.status not in _NO_FAULT:
            traces.mark_failed(span, envelope.status.value)


def _count_and_log(
    envelope: Envelope,
    project: str | None,
    agent: str | None,
    tool: str | None,
    tier: Tier | None,
    seconds: float | None,
    trace_id: int,
) -> None:
    metrics.CALLS[tier or metrics.NO_TIER, envelope.status].inc()
    if seconds is not None:
        metrics.CALL_SECONDS[tier or metrics.NO_TIER].observe(seconds)
    if envelope.loop is not None and not envelope.replayed:
        metrics.LOOPS[envelope.loop.severity, envelope.loop.kind].inc()
    result = envelope.result
    log.info(
        "call",
        project=project,
        agent=agent,
        run_id=envelope.run_id,
        call_id=envelope.call_id,
        tool=tool,
        status=str(envelope.status),
        executed=str(envelope.executed),
        replayed=envelope.replayed,
        ms=seconds and round(seconds * 1000, 1),
        result_hash=sha256(result).hexdigest()[:16] if isinstance(result, Raw) else None,
        trace_id=f"{trace_id:032x}" if trace_id else None,
    )
