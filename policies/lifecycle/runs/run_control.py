"""What hosts and people do to a run: open it, report on it, extend it, end it."""

from decimal import Decimal
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, astuple

from policies.access.principals import Principal
from policies.checks.budget import BUDGET
from policies.checks.limits import TOOL_SCOPE
from policies.config.allowances import Allowance, UsageReport
from policies.config.policy import Policy
from policies.config.tiers import Count, Seconds, Tier
from policies.lifecycle.reservations import count_in_project
from policies.lifecycle.runs import budgets, looping
from policies.lifecycle.runs.surges import note_activity
from policies.state.facts import Facts
from policies.state.runs import Progress, Run, RunState
from policies.state.stops import StopKind, StopState
from policies.state.tallies import TallyKind
from policies.values.errors import Conflict, Invalid
from policies.values.names import (
    IMPLICIT_PREFIX,
    check_label,
    check_run_id,
    check_simple_name,
    implicit_run_id,
)

_NEVER_ENDS = "never ends; to stop its agent, disable that agent"
Text = Annotated[str, Meta(max_length=2000)]


class RunSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is left out stays as it is, so that opening a run twice is harmless."""

    profile: str | UnsetType = UNSET
    goal: Text | UnsetType | None = UNSET
    agents: Annotated[tuple[str, ...], Meta(max_length=64)] | UnsetType = UNSET
    budget: Allowance | UnsetType = UNSET
    heartbeat_seconds: Seconds | UnsetType | None = UNSET


class MoreCalls(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_calls_per_run: Count = 0
    max_seconds_per_run: Seconds | None = None


class Extension(Allowance, frozen=True, kw_only=True):
    """Amounts to add. `tools` is for those with limits of their own."""

    tiers: dict[Tier, MoreCalls] = {}
    tools: dict[str, MoreCalls] = {}
    reason: Text | None = None

    @property
    def adds_something(self) -> bool:
        limits = (astuple(more) for more in (*self.tiers.values(), *self.tools.values()))
        budget = (getattr(self, name) for name in Allowance.__struct_fields__)
        return any(budget) or any(map(any, limits))


def run_of(caller: Principal, asked: str | None) -> str:
    implicit = implicit_run_id(caller.sub)
    if (run_id := caller.run or asked or implicit) != implicit:
        _refuse_implicit(run_id)
    return run_id


def _refuse_implicit(run_id: str) -> None:
    if run_id.startswith(IMPLICIT_PREFIX):
        raise Invalid(f"Run ids that start with `{IMPLICIT_PREFIX}` are the gateway's own")


def check_settings(run_id: str, settings: RunSettings, policy: Policy) -> None:
    _refuse_implicit(check_run_id(run_id))
    if settings.profile is not UNSET and settings.profile not in policy.profiles:
        known = ", ".join(policy.profiles)
        raise Invalid(f"profile: there is no {settings.profile!r}; the profiles are {known}")
    for agent in settings.agents or ():
        check_label(agent, "agents: a subject")


def open_run(facts: Facts, settings: RunSettings, host: Principal, policy: Policy) -> None:
    run = _not_ended(facts.run)
    run.profile = host.profile or settings.profile or run.profile
    if settings.goal is not UNSET:
        run.goal = settings.goal
    if settings.agents is not UNSET:
        run.agents = settings.agents
    if settings.budget is not UNSET:
        run.budget = settings.budget
    if settings.heartbeat_seconds is not UNSET:
        run.heartbeat_seconds = settings.heartbeat_seconds
    _hear_from_host(facts)
    budgets.reconsider(facts, policy)


def report_usage(facts: Facts, change_id: str, report: UsageReport, policy: Policy) -> None:
    """An ended run takes one too: a host's last turn is paid for after its last call."""
    if _is_new(facts.run, change_id):
        take_usage(facts, report, policy)


def take_usage(facts: Facts, report: UsageReport, policy: Policy) -> None:
    run, before = facts.run, facts.run.reported or UsageReport()
    run.tokens += report.tokens
    run.cost_usd += report.cost_usd
    run.reported = UsageReport(
        tokens=min(before.tokens + report.tokens, 10**15),
        cost_usd=before.cost_usd + report.cost_usd,
        progress=report.progress or before.progress,
    )
    count_in_project(facts, 0, report.cost_usd)
    note_activity(facts, run.agent, policy, 0, report.cost_usd)
    facts.history.cost_usd += report.cost_usd
    _hear_from_host(facts)
    if report.progress:
        looping.clear(facts)
        run.last_progress = Progress(facts.now, None, report.progress)
        if not run.pauses:
            run.loop = None
            run.leave_stop(StopKind.LOOP, StopState.PASSED)
    if run.ended is None and not policy.shadow and (reason := budgets.overdrawn(run, policy)):
        budgets.run_out(facts, reason)
    budgets.notice_if_low(facts, policy)


def extend_run(
    facts: Facts, change_id: str, extension: Extension, by: Principal, policy: Policy
) -> None:
    run = _not_ended(_explicit(facts.run, "has no budget to extend"))
    for name in extension.tools:
        check_simple_name(name, "tools: the name")
    if not _is_new(run, change_id):
        return
    totals = {
        name: (getattr(run.extension, name) or 0) + (getattr(extension, name) or 0) or None
        for name in Allowance.__struct_fields__
    }
    run.extension = _bounded(totals)
    scopes = {tier.value: more for tier, more in extension.tiers.items()}
    scopes |= {TOOL_SCOPE + name: more for name, more in extension.tools.items()}
    for scope, more in scopes.items():
        run.extra_calls[scope] = run.extra_calls.get(scope, 0) + more.max_calls_per_run
        run.extra_seconds[scope] = run.extra_seconds.get(scope, 0) + (more.max_seconds_per_run or 0)
        for kind in (StopKind.RUN_CALLS, StopKind.RUN_SECONDS):
            if getattr(more, kind):
                run.leave_stop(kind, StopState.LIFTED, scope)
    _hear_from_host(facts)
    budgets.reconsider(facts, policy)
    # Only a person who is no party to the run can say that its loop may go on.
    if by.reviews and not by.is_party_to(run.agent, *run.agents, *run.acts_for):
        for cause in [cause for cause in run.pauses if cause != BUDGET]:
            run.resume(cause, facts.now)
            looping.clear(facts)
            run.loop = None
            run.leave_stop(StopKind.LOOP, StopState.LIFTED)
    facts.audit(by.sub, "run.extended", run.id, **asdict(extension))


def close_run(facts: Facts, by: Principal, closing: str) -> None:
    """`closing` is JSON text. Closing again changes nothing, so a resend loses nothing."""
    run = _explicit(facts.run, _NEVER_ENDS)
    if run.ended is RunState.KILLED:
        raise Conflict(f"The run {run.id} was killed")
    if run.ended is None:
        run.ended, run.end_reason = RunState.CLOSED, f"{by.sub} closed it."
        # Only a run that has followed a call can have one that waits.
        run.closing_for = by.sub if run.followed else None
        facts.changes.closings[run.project, run.id] = closing


def kill_run(facts: Facts, by: Principal, reason: str | None) -> None:
    run = _explicit(facts.run, _NEVER_ENDS)
    if run.ended is not RunState.KILLED:
        run.ended, run.cancelling_for = RunState.KILLED, by.sub
        facts.count_stop()
        facts.changes.tally_run(run, TallyKind.RUN_KILLED)
        run.end_reason = f"{by.sub} killed it" + (f": {reason}" if reason else ".")
        facts.audit(by.sub, "run.killed", run.id, reason=reason)


def finish_ending(facts: Facts, ended: RunState) -> None:
    """Its waiting calls have followed that end. It holds no new ones, but may be killed since."""
    if facts.run.ended is ended:
        facts.run.cancelling_for = facts.run.closing_for = None


def _hear_from_host(facts: Facts) -> None:
    facts.run.resume(budgets.HEARTBEAT, facts.now)
    facts.run.heard_at = facts.now


def _is_new(run: Run, change_id: str) -> bool:
    if change_id in run.change_ids:
        return False
    run.change_ids = [*run.change_ids[-7:], change_id]
    return True


def _bounded(totals: dict[str, Any]) -> Allowance:
    """Sums stay within what a stored run can be read back with."""
    most: dict[str, Any] = {"max_seconds": 10**8, "max_cost_usd": Decimal(10**15)}
    return Allowance(
        **{name: total and min(total, most.get(name, 10**15)) for name, total in totals.items()}
    )


def _not_ended(run: Run) -> Run:
    if run.ended is not None:
        raise Conflict(f"The run {run.id} is {run.ended}; use a new id")
    return run


def _explicit(run: Run, complaint: str) -> Run:
    if run.implicit:
        raise Conflict(f"An implicit run {complaint}")
    return run
