"""`approve_above`, from the amounts that a tool has paid in each currency."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace

from policies.checks.approval import APPROVAL_HOLD, approval
from policies.checks.verdicts import Candidate, Hold
from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.loops.history import History
from policies.state.calls import CallRecord
from policies.state.escalations import EscalationState
from policies.state.facts import Changes, Facts
from policies.state.usage import AgentUsage
from policies.suggestions.evidence import (
    ENOUGH,
    Impact,
    Suggestion,
    counted,
    distribution,
    percentile,
    round_up,
)
from policies.suggestions.past import PastRun
from policies.values.money import Money, Threshold

_PATH = ("spend", "approve_above")


class _Payment(NamedTuple):
    past: PastRun
    call: CallRecord
    money: Money


def suggest_amounts(
    runs: list[PastRun], policy: Policy, tools: Mapping[str, Tool]
) -> Iterator[Suggestion | str]:
    asked: dict[str, dict[str | None, list[_Payment]]] = defaultdict(lambda: defaultdict(list))
    denied: dict[str, list[Decimal]] = defaultdict(list)
    for past in runs:
        for call in past.sound_calls:
            # A duplicate or a refusal never came as far as a person, whatever its amount.
            if (money := call.money) and (call.sending or call.escalation):
                asked[call.tool][call.currency].append(_Payment(past, call, money))
        # A person's "no" counts even in a run that went wrong.
        for call in past.calls:
            if (money := call.money) and _was_denied(call):
                denied[call.purse].append(money.whole)
    for name in sorted(asked.keys() & tools.keys()):
        yield from _of_tool(tools[name], asked[name], denied, policy)


def _of_tool(
    tool: Tool,
    asked: Mapping[str | None, list[_Payment]],
    denied: Mapping[str, list[Decimal]],
    policy: Policy,
) -> Iterator[Suggestion | str]:
    if tool.spend is None:
        return
    if tool.redacts_amount or any(p.call.amount_is_secret for ps in asked.values() for p in ps):
        yield f"{tool.name} redacts its amounts, so no approve_above is suggested."
        return
    given, found, unchanged = tool.spend.approve_above, [], {}
    for currency in sorted(asked, key=lambda code: code or ""):
        payments = asked[currency]
        # The others were made under an earlier definition, in other units.
        if (currency is None) != (tool.spend.currency is None):
            continue
        current = None if given is None else payments[-1].money.bound(given)
        result = _suggest(tool, payments, current, denied.get(payments[0].call.purse, []), policy)
        if isinstance(result, Suggestion):
            found.append(result)
            continue
        unchanged[currency] = (current, payments)
        if result:
            yield result
    yield from found
    if found and tool.spend.currency and not isinstance(given, dict):
        # The new map holds any currency that it lacks, so each one in use keeps its bound.
        for current, payments in unchanged.values():
            kept = round_up(max(p.money.whole for p in payments)) if current is None else current
            why = "It is listed because a currency with no figure would always be held."
            yield _with_evidence(tool, payments, current, kept, policy, why)
        yield f"{tool.name} would have a figure for each currency, and hold any other currency."


def _suggest(
    tool: Tool,
    payments: list[_Payment],
    current: Decimal | None,
    denied: list[Decimal],
    policy: Policy,
) -> Suggestion | str | None:
    if _is_held(tool, payments[-1], {}, policy) == _is_held(tool, payments[-1], None, policy):
        # Its `approval` is `always` or `never`, so no threshold has a say.
        return None
    # Only what was paid can raise it. An agent cannot do so by asking.
    paid = sorted(each.money.whole for each in payments if each.call.succeeded)
    if len(paid) < ENOUGH:
        currency = payments[0].money.currency
        return (
            f"Too little history for the approve_above of {tool.name}"
            f"{f' in {currency}' if currency else ''}: {counted(len(paid), 'payment')}, "
            f"and it takes {ENOUGH}."
        )
    value, why = round_up(percentile(paid, 95)), ""
    if denied and value >= min(denied):
        below = max((amount for amount in paid if amount < min(denied)), default=Decimal(0))
        value = below if current is None or current >= min(denied) else max(below, current)
        why = "It stays below the smallest amount that a person denied."
    return None if value == current else _with_evidence(tool, payments, current, value, policy, why)


def _with_evidence(
    tool: Tool,
    payments: list[_Payment],
    current: Decimal | None,
    value: Decimal,
    policy: Policy,
    why: str,
) -> Suggestion:
    assert tool.spend is not None
    currency = payments[0].money.currency
    now = _impact(tool, payments, tool.spend.approve_above, policy)
    then = _impact(tool, payments, {currency: value} if currency else value, policy)
    return Suggestion(
        kind="approve_above",
        tool=tool.name,
        path=(*_PATH, currency) if currency else _PATH,
        currency=currency,
        current=current,
        suggested=value,
        with_current=now,
        with_suggested=then,
        distribution=distribution(sorted(each.money.whole for each in payments), value),
        measure="amount of a call",
        why=f"It would have held {then.stopped:,} of {counted(len(payments), 'call')} "
        f"({then.holds_per_day:,g} a day), and today's value {now.stopped:,} "
        f"({now.holds_per_day:,g} a day). {why}".strip(),
    )


def _impact(
    tool: Tool, payments: list[_Payment], threshold: Threshold | None, policy: Policy
) -> Impact:
    held = [each for each in payments if _is_held(tool, each, threshold, policy)]
    return Impact(len(held), round(sum(1 / each.past.days for each in held), 2))


def _is_held(tool: Tool, payment: _Payment, threshold: Threshold | None, policy: Policy) -> bool:
    """As the check itself would have it."""
    assert tool.spend is not None
    run, call = payment.past.run, payment.call
    # A currency is named only so that a map may stand. The check goes by the call's.
    spend = replace(tool.spend, approve_above=threshold, currency=tool.spend.currency or "XXX")
    tool = replace(tool, tier=call.tier or tool.tier, spend=spend)
    rules = policy.tier_rules(tool, call.profile or run.profile)
    facts = Facts(call.created_at, run, History(), AgentUsage(), Changes())
    return isinstance(approval(facts, Candidate(call, tool, rules, policy, "", 0)), Hold)


def _was_denied(call: CallRecord) -> bool:
    holds = call.escalation.holds if call.escalation else ()
    return call.was(EscalationState.DENIED) and APPROVAL_HOLD in holds
