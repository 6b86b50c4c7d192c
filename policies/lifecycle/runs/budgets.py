"""Keeping a run's budget up to date: its clock, its pauses and its warnings."""

from decimal import Decimal
from typing import Any

from policies.checks.budget import BUDGET, UNITS, accounts, first_spent, in_words, pause_for_budget
from policies.config.allowances import Allowance
from policies.config.policy import Policy
from policies.state.facts import Facts
from policies.state.notices import Topic, about_run
from policies.state.runs import Run, RunState
from policies.state.stops import RunStop, StopKind
from policies.values.envelope import Envelope, Left, Status

HEARTBEAT = StopKind.HEARTBEAT.value

LONGEST_GAP = 300
WHEN_LOW = "Finish what matters most, and be ready to report what remains."
_REPORTED = ("tokens", "cost_usd")


def allowance(run: Run, policy: Policy) -> Allowance:
    return Allowance(**{f"max_{name}": limit for name, _, limit in accounts(run, policy)})


def left(run: Run, policy: Policy) -> Left:
    rest: dict[str, Any] = {
        name: max(limit - used, 0) for name, used, limit in accounts(run, policy)
    }
    if "seconds" in rest:
        rest["seconds"] = int(rest["seconds"])
    return Left(**rest)


def overdrawn(run: Run, policy: Policy) -> str | None:
    """Which is spent of the budgets that a host's report draws on."""
    return first_spent([each for each in accounts(run, policy) if each[0] in _REPORTED])


def run_out(facts: Facts, reason: str) -> None:
    """A budget is found spent with no call to meet it."""
    if not facts.run.pauses.get(BUDGET, "").startswith(reason):
        facts.note_stop(RunStop(kind=StopKind.BUDGET, reason=reason))
    pause_for_budget(facts, reason)


def reconsider(facts: Facts, policy: Policy) -> None:
    """An extension, or a change of policy, may have taken the cause of a pause away."""
    run = facts.run
    if BUDGET not in run.pauses:
        return
    if not policy.shadow and (reason := first_spent(accounts(run, policy), run.wanted_usd)):
        # It may be another budget than the one that paused it.
        run_out(facts, reason)
    else:
        run.resume(BUDGET, facts.now)
        run.told_of_budget, run.wanted_usd = False, Decimal(0)


def notice_if_low(facts: Facts, policy: Policy) -> list[str]:
    """The budgets that are 80% used. People hear of it once, and again after an extension."""
    run = facts.run
    low = [name for name, used, limit in accounts(run, policy) if used >= limit * 4 / 5 > 0]
    if low and not run.warned_of_budget and run.state is RunState.ACTIVE:
        what = f"has used 80% of its budget of {' and '.join(UNITS[name] for name in low)}."
        facts.notify(about_run(Topic.BUDGET_WARNING, run, what, left=left(run, policy)))
    run.warned_of_budget = bool(low)
    return low


def warn_if_low(envelope: Envelope, facts: Facts, policy: Policy) -> None:
    run = facts.run
    if not (low := notice_if_low(facts, policy)):
        return
    envelope.budget = rest = left(run, policy)
    if envelope.status is Status.OK and envelope.next_action is None:
        remaining = ", ".join(in_words(name, getattr(rest, name)) for name in low)
        envelope.message = f"The call worked. This run's budget is running out: {remaining} left."
        envelope.next_action = WHEN_LOW


def tick(facts: Facts, *, in_call: bool = False) -> None:
    """A sign of life: count the time since the last one. Only a gap between calls is capped."""
    run = facts.run
    if run.active_at is not None and not run.waiting and run.state is RunState.ACTIVE:
        elapsed = max(facts.now - run.active_at, 0)
        run.seconds = round(run.seconds + (elapsed if in_call else min(elapsed, LONGEST_GAP)), 3)
    run.active_at = run.heard_at = facts.now
    run.waiting = False


def check_heartbeat(facts: Facts) -> None:
    run = facts.run
    if run.silent_at is not None and run.silent_at <= facts.now:
        reason = f"Its host was silent for over {run.heartbeat_seconds:g} seconds."
        facts.note_stop(RunStop(kind=StopKind.HEARTBEAT, reason=reason))
        how = "The host can resume it by reporting usage, and an approver by extending it."
        facts.pause(HEARTBEAT, f"{reason} {how}")
