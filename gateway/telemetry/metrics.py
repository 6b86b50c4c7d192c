"""Prometheus metrics. Every label's values are a fixed set, never a tool, an agent or a run."""

import os
from itertools import product
from pathlib import Path

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
)

from policies.access.capacity import Crowd
from policies.config.tiers import Tier
from policies.values.envelope import Status
from policies.values.findings import Kind, Severity

# For a call that names no tool that exists.
NO_TIER = "none"
_TIERS = (*Tier, NO_TIER)
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)

disable_created_metrics()  # type: ignore[no-untyped-call]


def _counters(name: str, meaning: str, **labels: tuple[str, ...]) -> dict[tuple[str, ...], Counter]:
    """All there from the start, so that the first event shows as a rise."""
    family = Counter(f"tiergate_{name}", meaning, list(labels))
    return {values: family.labels(*values) for values in product(*labels.values())}


def _timers(name: str, meaning: str) -> dict[str, Histogram]:
    family = Histogram(f"tiergate_{name}", meaning, ["tier"], buckets=_SECONDS)
    return {tier: family.labels(tier) for tier in _TIERS}


CALLS = _counters("calls", "Answers to calls.", tier=_TIERS, status=tuple(Status))
CALL_SECONDS = _timers(
    "call_duration_seconds", "From a call to its answer, less any wait it chose."
)
ATTEMPTS = _counters("upstream_attempts", "Requests to upstreams, with retries.", tier=_TIERS)
UPSTREAM_SECONDS = _timers("upstream_duration_seconds", "How long each attempt took.")
LOOPS = _counters("loops", "Answers that named a loop.", severity=tuple(Severity), kind=tuple(Kind))
OVERLOADS = _counters("overload_refusals", "Calls turned away for load.", reason=tuple(Crowd))
BREAKER_REFUSALS = Counter("tiergate_breaker_refusals", "Calls not sent, for an open breaker.")
CONTRADICTIONS = Counter("tiergate_contradicted_resolutions", "Resolutions that proved wrong.")
IN_FLIGHT = Gauge("tiergate_calls_in_flight", "Calls being handled.", multiprocess_mode="livesum")
LEDGER_FAILURES = _counters(
    "ledger_failures", "Batches that did not commit.", reason=("outage", "contention", "error")
)
FROM_MEMORY = _counters(
    "ledger_from_memory", "Batches decided from remembered rows.", outcome=("taken", "missed")
)
COMMIT_SECONDS = Histogram("tiergate_ledger_commit_seconds", "A batch's time.", buckets=_SECONDS)
BATCH_SIZE = Histogram(
    "tiergate_ledger_batch_size", "Steps in a batch.", buckets=(1, 2, 4, 8, 16, 32, 64, 128)
)
RETIRED = _counters(
    "retention_deleted",
    "Records that expired.",
    kind=("call", "key", "limit", "run", "grant", "agent", "tally"),
)


def _reading(name: str, meaning: str, *labels: str) -> Gauge:
    """What the database says at the time of a scrape, and so the same on every replica."""
    return Gauge(f"tiergate_{name}", meaning, labels, multiprocess_mode="mostrecent")


DATABASE_UP = _reading("database_up", "Whether the database answered.")
PENDING = _reading("escalations_pending", "Escalations that wait for a person.", "kind")
OLDEST_ESCALATION = _reading("escalations_oldest_age_seconds", "The longest such wait.")
OLDEST_NOTICE = _reading("notifications_oldest_age_seconds", "The oldest undelivered event's age.")


def exposition() -> bytes:
    """With several workers, each writes its numbers to files, and any of them sums them all."""
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if folder is None:
        return generate_latest(REGISTRY)
    for file in Path(folder).glob("gauge_live*_*.db"):
        pid = int(file.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
