"""A run, as the API shows it."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from gateway.api.views import CallCounts, maybe_moment, moment
from gateway.ledger.reads.reader import StoredCall
from policies.config.policy import Policy
from policies.lifecycle.runs import budgets, reasons
from policies.state.runs import Run, RunState
from policies.state.stops import RunStop, StopState
from policies.values.clipping import preview
from policies.values.envelope import Left, Status
from policies.values.findings import Loop

_PREVIEW = 300


class Budget(Struct, kw_only=True):
    """With its extensions, so it can be more than any one request may ask for."""

    max_calls: int | None
    max_seconds: float | None
    max_tokens: int | None
    max_cost_usd: Decimal | None


class RunUsage(Struct, kw_only=True):
    calls: int
    seconds: float
    tokens: int
    cost_usd: Decimal
    # Calls that came while it was paused or stopped.
    turned_away: int
    # Calls by tier, and by tool for those with limits of their own.
    tiers: dict[str, int]
    tools: dict[str, int]
    spend: dict[str, Decimal]


class LastProgress(Struct):
    at: datetime
    # The call that brought it and its tool, or no index and the host's own words.
    index: int | None
    what: str


class RepeatedStep(Struct):
    """The start of a call's arguments and of its tool's answer, as text."""

    index: int
    tool: str
    status: Status
    arguments: str
    answer: str

    @classmethod
    def of(cls, call: StoredCall) -> "RepeatedStep":
        record, status = call.record, call.record.envelope().status
        answer = record.failure or call.result or ""
        texts = (preview(text, _PREVIEW) for text in (call.arguments, answer))
        return cls(record.index, record.tool, status, *texts)


class StopView(Struct, kw_only=True):
    """Something that stopped a run's call, or paused the run."""

    kind: str
    # Which one of its kind: a tier, `tool:` and a name, or a rule's name.
    scope: str | None
    state: StopState
    at: datetime | None
    reason: str
    # Who can lift it, while it stands.
    remedy: str | None
    call_id: str | None
    index: int | None

    @classmethod
    def of(cls, stop: RunStop, run: Run) -> "StopView":
        return cls(
            kind=stop.kind,
            scope=stop.scope or None,
            state=stop.state,
            at=maybe_moment(stop.at),
            reason=reasons.what_happened(stop),
            remedy=reasons.remedy(run, stop),
            call_id=stop.call_id,
            index=stop.index,
        )


class RunView(Struct, kw_only=True):
    id: str
    state: RunState
    reason: str | None
    # The latest of each kind, oldest first.
    stops: list[StopView]
    implicit: bool
    agent: str
    agents: tuple[str, ...]
    profile: str
    goal: str | None
    heartbeat_seconds: float | None
    created_at: datetime
    last_call_at: datetime | None
    budget: Budget
    usage: RunUsage
    left: Left
    last_progress: LastProgress | None
    loop: Loop | None
    # How many calls shadow mode let through that would have been stopped.
    shadow_stops: int
    # Lists leave these out.
    repeated_steps: list[RepeatedStep] | None = None
    # Each budget or limit that would stop its next call, and that an extension can raise.
    used_up: list[str] | None = None
    outcome: Any = None
    artifacts: Any = None

    @classmethod
    def of(cls, run: Run, policy: Policy, switches: reasons.Switches, **details: Any) -> "RunView":
        progress, counts = run.last_progress, CallCounts.of(run.scope_calls)
        stops = reasons.stops_of(run, switches)
        return cls(
            id=run.id,
            state=run.state,
            reason=reasons.reason_of(run, stops),
            stops=[StopView.of(stop, run) for stop in stops],
            implicit=run.implicit,
            agent=run.agent,
            agents=run.agents,
            profile=run.profile,
            goal=run.goal,
            heartbeat_seconds=run.heartbeat_seconds,
            created_at=moment(run.created_at),
            last_call_at=maybe_moment(run.last_call_at),
            budget=Budget(**asdict(budgets.allowance(run, policy))),
            usage=RunUsage(
                calls=run.counted,
                seconds=run.seconds,
                tokens=run.tokens,
                cost_usd=run.cost_usd,
                turned_away=run.turned_away,
                tiers=counts.tiers,
                tools=counts.tools,
                spend=run.spend,
            ),
            left=budgets.left(run, policy),
            last_progress=LastProgress(moment(progress.at), progress.index, progress.what)
            if progress
            else None,
            loop=reasons.loop_of(run, stops),
            shadow_stops=run.shadow_stops,
            **details,
        )
