"""A run's budget of calls, time, tokens and cost. An implicit run has none."""

from decimal import Decimal
from typing import Any

from policies.config.allowances import Allowance
from policies.config.policy import Policy
from policies.lifecycle.stops import pause
from policies.state.facts import Facts
from policies.state.notices import Topic, about_run
from policies.state.runs import Run, RunState
from policies.state.tallies import TallyKind
from policies.values.envelope import Envelope, Left, Status, answer

BUDGET = "budget"
HEARTBEAT = "heartbeat"

_LONGEST_GAP = 300
_REPORTED = ("tokens", "cost_usd")
_UNITS = {"calls": "calls", "seconds": "seconds", "tokens": "tokens", "cost_usd": "USD"}


def allowance(run: Run, policy: Policy) -> Allowance:
    return Allowance(**{f"max_{name}": limit for name, _, limit in _accounts(run, policy)})


def _accounts(run: Run, policy: Policy) -> list[tuple[str, Any, Any]]:
    """The name, use and limit of each budget that it has."""
    if run.implicit:
        return []
    usual, own, more = policy.profile(run.profile), run.budget, run.extension
    sources: tuple[tuple[str, Any, Any, Any, Any], ...] = (
        ("calls", run.counted, usual.max_calls, own.max_calls, more.max_calls),
        ("seconds", run.seconds, usual.max_seconds, own.max_seconds, more.max_seconds),
        ("tokens", run.tokens, usual.max_tokens, own.max_tokens, more.max_tokens),
        ("cost_usd", run.cost_usd, usual.max_cost_usd, own.max_cost_usd, more.max_cost_usd),
    )
    return [
        (name, used, base + (added or 0))
        for name, used, by_profile, by_host, added in sources
        if (base := by_profile if by_host is None else by_host) is not None
    ]


def left(run: Run, policy: Policy) -> Left:
    rest: dict[str, Any] = {
        name: max(limit - used, 0) for name, used, limit in _accounts(run, policy)
    }
    if "seconds" in rest:
        rest["seconds"] = int(rest["seconds"])
    return Left(**rest)


def spent(run: Run, policy: Policy, next_cost: Decimal = Decimal(0)) -> str | None:
    """Which budget has no room for another call, in a sentence."""
    return _first_spent(_accounts(run, policy), next_cost)


def overdrawn(run: Run, policy: Policy) -> str | None:
    """The same, of the budgets that a host's report draws on. Its last call may have been made."""
    accounts = [account for account in _accounts(run, policy) if account[0] in _REPORTED]
    return _first_spent(accounts, Decimal(0))


def has_no_room(limit: Decimal, used: Decimal, next_cost: Decimal) -> bool:
    """A limit of nothing still allows what is free."""
    return used + next_cost > limit or 0 < limit <= used


def _first_spent(accounts: list[tuple[str, Any, Any]], next_cost: Decimal) -> str | None:
    for name, used, limit in accounts:
        if has_no_room(limit, used, next_cost) if name == "cost_usd" else used >= limit:
            budget = f"The run's budget of {_amount(name, limit)}"
            if used < limit:
                return f"{budget} has too little left for a call of {_amount(name, next_cost)}."
            return f"{budget} is spent."
    return None


def _amount(name: str, number: Any) -> str:
    unit = _UNITS[name].removesuffix("s") if number == 1 else _UNITS[name]
    return f"{Decimal(str(number)).normalize():f} {unit}"


def pause_for_budget(facts: Facts, reason: str, next_cost: Decimal = Decimal(0)) -> None:
    run = facts.run
    run.wanted_usd = max(run.wanted_usd, next_cost)
    if run.first_extension is None:
        run.first_extension = run.extension
    if BUDGET not in run.pauses:
        facts.tally(TallyKind.RUN_AT_LIMIT)
    pause(facts, BUDGET, f"{reason} Its host or an approver can resume it by extending it.")


def reconsider(facts: Facts, policy: Policy) -> None:
    """An extension, or a change of policy, may have taken the cause of a pause away."""
    run = facts.run
    if BUDGET not in run.pauses:
        return
    if not policy.shadow and (reason := spent(run, policy, run.wanted_usd)):
        # It may be another budget than the one that paused it.
        pause_for_budget(facts, reason)
    else:
        run.resume(BUDGET, facts.now)
        run.told_of_budget, run.wanted_usd = False, Decimal(0)


def refuse_spent(run: Run) -> Envelope:
    run.told_of_budget = True
    return answer(
        Status.BUDGET_EXCEEDED,
        run.pauses[BUDGET],
        "Make no more tool calls. Nothing is lost: tell the user what is done and what remains, "
        "so that they can decide whether to extend the run.",
    )


def notice_if_low(facts: Facts, policy: Policy) -> list[str]:
    """The budgets that are 80% used. People hear of it once, and again after an extension."""
    run = facts.run
    low = [name for name, used, limit in _accounts(run, policy) if used >= limit * 4 / 5 > 0]
    if low and not run.warned_of_budget and run.state is RunState.ACTIVE:
        what = f"has used 80% of its budget of {' and '.join(_UNITS[name] for name in low)}."
        facts.notify(about_run(Topic.BUDGET_WARNING, run, what, left=left(run, policy)))
    run.warned_of_budget = bool(low)
    return low


def warn_if_low(envelope: Envelope, facts: Facts, policy: Policy) -> None:
    run = facts.run
    if not (low := notice_if_low(facts, policy)):
        return
    envelope.budget = rest = left(run, policy)
    if envelope.status is Status.OK and envelope.next_action is None:
        remaining = ", ".join(_amount(name, getattr(rest, name)) for name in low)
        envelope.message = f"The call worked. This run's budget is running out: {remaining} left."
        envelope.next_action = "Finish what matters most, and be ready to report what remains."


def tick(facts: Facts, *, in_call: bool = False) -> None:
    """A sign of life: count the time since the last one. Only a gap between calls is capped."""
    run = facts.run
    if run.active_at is not None and not run.waiting and run.state is RunState.ACTIVE:
        elapsed = max(facts.now - run.active_at, 0)
        run.seconds = round(run.seconds + (elapsed if in_call else min(elapsed, _LONGEST_GAP)), 3)
    run.active_at = run.heard_at = facts.now
    run.waiting = False


def check_heartbeat(facts: Facts) -> None:
    run = facts.run
    if run.silent_at is not None and run.silent_at <= facts.now:
        reason = (
            f"Its host was silent for over {run.heartbeat_seconds:g} seconds. "
            "The host can resume it by reporting usage, and an approver by extending it."
        )
        pause(facts, HEARTBEAT, reason)
