"""The owners' limits, which count over a whole project for each value of some labels."""

from decimal import Decimal

from policies.checks.rules import refusals_as_one, stop_by
from policies.checks.verdicts import ALLOW, Candidate, Verdict
from policies.config.rules import OF_POLICY, Limit, Then
from policies.config.tiers import Tier
from policies.state.facts import Facts
from policies.state.meanings import Count
from policies.values.envelope import Status
from policies.values.money import add, money_text

LABEL_LIMIT_HOLD = "label_limit:"
_PERIODS = ((86400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))


def label_limits(facts: Facts, call: Candidate) -> Verdict | list[Verdict]:
    if not call.tool.limits:
        return ALLOW
    verdicts = []
    for key, limit in call.tool.limits.items():
        if _applies(facts, call, limit) and (fault := _fault(facts, call, key, limit)):
            then, cause = fault
            reason = f"The limit {key.removeprefix(OF_POLICY)} {cause}."
            verdicts.append(
                stop_by(LABEL_LIMIT_HOLD, key, limit, then, reason, Status.LIMIT_EXCEEDED)
            )
    return refusals_as_one(verdicts)


def counts_of(facts: Facts, call: Candidate) -> list[Count]:
    """What the call would take, each with what has been used ahead of it."""
    # A call keeps its place, or those that were held behind it would push it past the limit.
    places = {
        count.key: count
        for count in call.record.counts
        if call.record.counted and (count.lapses_at is None or count.lapses_at > facts.now)
    }
    counts = []
    for count in call.meaning.counts:
        if _applies(facts, call, limit := call.tool.limits[count.limit]):
            used, lapses_at = facts.totals[count.key], limit.seconds and facts.now + limit.seconds
            # One that an edit has made larger goes to the back.
            place = places.get(count.key) if limit.then == "hold" else None
            ahead = min(used, place.ahead) if place and count.size <= place.size else used
            counts.append(
                Count(count.limit, count.key, count.is_amount, count.size, lapses_at, ahead)
            )
    return counts


def _applies(facts: Facts, call: Candidate, limit: Limit) -> bool:
    return limit.when is None or bool(call.meaning.scope.test(limit.when, facts.run.as_variable))


def _fault(facts: Facts, call: Candidate, key: str, limit: Limit) -> tuple[Then, str] | None:
    """Totals and labels stay unsaid, since they tell of lookups and of other agents' calls."""
    meaning, tool = call.meaning, call.tool
    spends = tool.spend is not None or tool.tier is Tier.FINANCIAL
    if limit.max_calls is None and not spends:
        return None
    if missing := [label for label in limit.per if label not in meaning.labels]:
        return limit.then, f"counts by {missing[0]}, which this call does not give"
    after = {c.is_amount: add(c.ahead, c.size) for c in counts_of(facts, call) if c.limit == key}
    if limit.max_calls is not None and after[False] > limit.max_calls:
        calls = "1 call" if limit.max_calls == 1 else f"{limit.max_calls} calls"
        return limit.then, f"allows {calls}{_span(limit)}, and has no room for this one"
    if limit.max_amount is None or not spends:
        return None
    if (money := meaning.money) is None or (most := money.bound(limit.max_amount)) is None:
        return "hold", "has no figure for this call's amount and currency"
    if after[True] > most:
        allowed = money_text(most, money.currency)
        return limit.then, f"allows {allowed}{_span(limit)}, and has no room for this amount"
    return None


def _span(limit: Limit) -> str:
    span = f" for each {' and '.join(limit.per)}" if limit.per else ""
    if limit.seconds is None:
        return span or " in all"
    size, unit = next((p for p in _PERIODS if limit.seconds % p[0] == 0), _PERIODS[-1])
    count = Decimal(str(limit.seconds / size)).normalize()
    return f"{span} in any {unit}" if count == 1 else f"{span} in any {count:f} {unit}s"
