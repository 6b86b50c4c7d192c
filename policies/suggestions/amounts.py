"""`approve_above`, from the amounts that a tool has paid in each currency."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace

from policies.checks.approval import APPROVAL_HOLD, approval
from policies.checks.verdicts import Candidate
from policies.config.policy import Policy
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.loops.history import History
from policies.state.calls import CallRecord
from policies.state.escalations import EscalationState
from policies.state.facts import Changes, Facts
from policies.state.runs import Run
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
    whole: Decimal
    paid: bool
    per_day: float


class _Purse:
    """The calls of one tool in one currency."""

    def __init__(self, tool: Tool, money: Money) -> None:
        assert tool.spend is not None
        self.tool, self.currency, self.given = tool, money.currency, tool.spend.approve_above
        self.current = None if self.given is None else money.bound(self.given)
        self.payments: list[_Payment] = []
        self.least_denied: Decimal | None = None

    @property
    def name(self) -> str:
        return f"{self.tool.name} in {self.currency}" if self.currency else self.tool.name

    def suggest(self) -> Suggestion | str | None:
        # Only what was paid can raise it. An agent cannot do so by asking.
        paid = sorted(each.whole for each in self.payments if each.paid)
        if len(paid) < ENOUGH:
            return (
                f"Too little history for the approve_above of {self.name}: "
                f"{counted(len(paid), 'payment')}, and it takes {ENOUGH}."
            )
        value, why = round_up(percentile(paid, 95)), ""
        if (denied := self.least_denied) is not None and value >= denied:
            below = (*paid, self.current or Decimal(0))
            value = max((each for each in below if each < denied), default=Decimal(0))
            why = "stays below the smallest amount that a person denied."
        if value == self.current:
            return f"The approve_above of {self.name} {why}" if why else None
        return self.with_evidence(value, why and f"It {why}")

    def with_evidence(self, value: Decimal, why: str) -> Suggestion:
        # A map holds every amount in a currency that it lacks.
        lacking = self.current is None and self.given is not None
        now, then = self._impact(Decimal(-1) if lacking else self.current), self._impact(value)
        return Suggestion(
            kind="approve_above",
            tool=self.tool.name,
            path=(*_PATH, self.currency) if self.currency else _PATH,
            currency=self.currency,
            current=self.current,
            suggested=value,
            with_current=now,
            with_suggested=then,
            distribution=distribution(sorted(each.whole for each in self.payments), value),
            measure="amount of a call",
            why=f"It would have held {then.stopped:,} of {counted(len(self.payments), 'call')} "
            f"({then.holds_per_day:,g} a day). Today's setting would have held {now.stopped:,} "
            f"({now.holds_per_day:,g} a day). {why}".strip(),
        )

    def _impact(self, bound: Decimal | None) -> Impact:
        held = [each.per_day for each in self.payments if bound is not None and each.whole > bound]
        return Impact(len(held), round(sum(held), 2))


class Amounts:
    def __init__(self, policy: Policy, tools: Mapping[str, Tool]) -> None:
        self._policy, self._tools = policy, tools
        self._purses: dict[str, dict[str, _Purse]] = defaultdict(dict)
        self._secret: set[str] = set()
        self._has_a_say: dict[tuple[str, Tier | None], bool] = {}

    def add(self, past: PastRun) -> None:
        sound = {call.id for call in past.sound_calls}
        for call in past.calls:
            # A duplicate or a refusal never came as far as a person, whatever its amount.
            if (money := call.money) is None or not (call.sending or call.escalation):
                continue
            if (purse := self._purse(past.run, call, money)) is None:
                continue
            if call.id in sound:
                purse.payments.append(_Payment(money.whole, call.succeeded, past.per_day))
            # A person's "no" counts even in a run that went wrong.
            if _was_denied(call):
                least = purse.least_denied
                purse.least_denied = money.whole if least is None else min(least, money.whole)

    def suggest(self) -> Iterator[Suggestion | str]:
        for name in sorted(self._secret):
            yield f"{name} redacts its amounts, so no approve_above is suggested."
        for name in sorted(self._purses.keys() - self._secret):
            purses = [purse for _, purse in sorted(self._purses[name].items()) if purse.payments]
            yield from _of_tool(purses)

    def _purse(self, run: Run, call: CallRecord, money: Money) -> _Purse | None:
        tool = self._tools.get(call.tool)
        # With or without a currency, an earlier definition's amounts are in other units.
        if not (tool and tool.spend) or (money.currency is None) != (tool.spend.currency is None):
            return None
        if tool.redacts_amount or call.amount_is_secret:
            self._secret.add(tool.name)
            return None
        if (kind := (tool.name, call.tier)) not in self._has_a_say:
            self._has_a_say[kind] = _threshold_has_a_say(tool, run, call, self._policy)
        if not self._has_a_say[kind]:
            return None
        purses = self._purses[tool.name]
        return purses.get(call.purse) or purses.setdefault(call.purse, _Purse(tool, money))


def _of_tool(purses: list[_Purse]) -> Iterator[Suggestion | str]:
    found = {purse: purse.suggest() for purse in purses}
    changes = any(isinstance(each, Suggestion) for each in found.values())
    if not (changes and purses[0].currency and not isinstance(purses[0].given, dict)):
        yield from filter(None, found.values())
        return
    # One figure becomes a map, which holds any currency that it lacks. So each in use is listed.
    for purse, each in found.items():
        if each is not None:
            yield each
        if not isinstance(each, Suggestion):
            largest = round_up(max(payment.whole for payment in purse.payments))
            why = "It is listed because a currency with no figure would always be held."
            yield purse.with_evidence(largest if purse.current is None else purse.current, why)
    yield f"{purses[0].tool.name} would have a figure for each currency, and hold any other."


def _threshold_has_a_say(tool: Tool, run: Run, call: CallRecord, policy: Policy) -> bool:
    """It has none where `approval` is `always` or `never`. The check itself is asked."""

    def verdict(threshold: Threshold | None) -> type:
        assert tool.spend is not None
        spend = replace(tool.spend, approve_above=threshold)
        tried = replace(tool, tier=call.tier or tool.tier, spend=spend)
        rules, payment = policy.tier_rules(tried, run.profile), replace(call, amount=Decimal(1))
        facts = Facts(call.created_at, run, History(), AgentUsage(), Changes())
        return type(approval(facts, Candidate(payment, tried, rules, policy, "", 0)))

    return verdict(Decimal(0)) != verdict(None)


def _was_denied(call: CallRecord) -> bool:
    holds = call.escalation.holds if call.escalation else ()
    return call.was(EscalationState.DENIED) and APPROVAL_HOLD in holds
