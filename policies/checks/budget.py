"""A run's budget of calls, time, tokens and cost. An implicit run has none."""

from decimal import Decimal
from typing import Any

from policies.checks.verdicts import ALLOW, Candidate, Refuse, Verdict
from policies.config.policy import Policy
from policies.state.facts import Facts
from policies.state.runs import Run
from policies.state.stops import StopKind
from policies.values.envelope import Envelope, Status, answer
from policies.values.money import cost_text

BUDGET = StopKind.BUDGET.value
UNITS = {"calls": "calls", "seconds": "seconds", "tokens": "tokens", "cost_usd": "USD"}
_HOW_TO_RESUME = "Its host or an approver can resume it by extending it."
Account = tuple[str, Any, Any]


def budget(facts: Facts, call: Candidate) -> Verdict:
    cost, asked = call.tool.cost_usd, accounts(facts.run, call.policy)
    if not call.is_new:
        # It was counted when it came, and only a cost that it has given back has to fit again.
        unreserved = cost and call.record.reservation is None and call.record.run_id == facts.run.id
        asked = [account for account in asked if account[0] == "cost_usd" and unreserved]
    if (reason := first_spent(asked, cost)) is None:
        return ALLOW

    def pause() -> None:
        pause_for_budget(facts, reason, cost)
        facts.run.told_of_budget = True

    refusal = refuse_spent(f"{reason} {_HOW_TO_RESUME}")
    return Refuse(refusal, reason, stop=StopKind.BUDGET, then=pause, in_shadow=ALLOW)


def accounts(run: Run, policy: Policy) -> list[Account]:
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


def has_no_room(limit: Decimal, used: Decimal, next_cost: Decimal) -> bool:
    """A limit of nothing still allows what is free."""
    return used + next_cost > limit or 0 < limit <= used


def first_spent(accounts: list[Account], next_cost: Decimal = Decimal(0)) -> str | None:
    """Which budget has no room for another call, in a sentence."""
    for name, used, limit in accounts:
        if has_no_room(limit, used, next_cost) if name == "cost_usd" else used >= limit:
            budget = f"The run's budget of {in_words(name, limit)}"
            if used < limit:
                return f"{budget} has too little left for a call of {in_words(name, next_cost)}."
            return f"{budget} is spent."
    return None


def in_words(name: str, number: Any) -> str:
    if name == "cost_usd":
        return cost_text(number)
    unit = UNITS[name].removesuffix("s") if number == 1 else UNITS[name]
    return f"{Decimal(str(number)).normalize():f} {unit}"


def pause_for_budget(facts: Facts, reason: str, next_cost: Decimal = Decimal(0)) -> None:
    run = facts.run
    run.wanted_usd = max(run.wanted_usd, next_cost)
    if run.first_extension is None:
        run.first_extension = run.extension
    facts.pause(BUDGET, f"{reason} {_HOW_TO_RESUME}")


def refuse_spent(reason: str) -> Envelope:
    return answer(
        Status.BUDGET_EXCEEDED,
        reason,
        "Make no more tool calls. Nothing is lost: tell the user what is done and what remains, "
        "so that they can decide whether to extend the run.",
    )
