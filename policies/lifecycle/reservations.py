"""What a call holds of every limit and cap. It is taken and given back only here."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from msgspec.structs import replace

from policies.checks.label_limits import counts_of
from policies.checks.limits import is_in_the_minute, place_in_run, scope_of, scopes_of
from policies.checks.project_caps import ALL
from policies.checks.verdicts import Candidate
from policies.state.calls import CallRecord, CallState, Reservation
from policies.state.facts import Facts
from policies.state.usage import DAY, HOUR
from policies.values.money import add


def reserve(facts: Facts, call: Candidate, *, unedited: CallRecord | None = None) -> None:
    """Afresh, against today's counters, in place of whatever it held."""
    record, tool = call.record, call.tool
    if not is_in_the_minute(facts, record):
        for scope in {tool.tier, scope_of(tool, "max_calls_per_minute")}:
            facts.usage.count_in_minute(scope, facts.now)
    _count(facts, unedited or record, -1)
    if record.state is not CallState.OPEN:
        record.place, record.cost_usd = place_in_run(facts, call), tool.cost_usd
        record.reservation = Reservation(facts.now, scopes_of(call), _whole(record), tool.cost_usd)
    elif record.reservation and record.reservation.at // DAY != facts.usage.day:
        # Its own run may be out of this step's reach, so it keeps what it holds there.
        record.reservation.at = facts.now
    if facts.project_usage is not None:
        record.capped_on = facts.project_usage.day
    record.counts = counts_of(facts, call)
    record.counted = bool(record.counts)
    _count(facts, record, 1)


def reserve_late(facts: Facts, call: CallRecord) -> None:
    """For a call that turns out to have succeeded, after it was taken to have failed."""
    _count(facts, call, -1)
    held = call.reservation or Reservation(facts.now, [str(call.tier)], None, call.cost_usd)
    call.reservation = replace(held, amount=_whole(call))
    call.counted = bool(call.counts)
    _count(facts, call, 1)


def give_back(facts: Facts, call: CallRecord, *, only_the_amount: bool = False) -> None:
    _count(facts, call, -1)
    call.counted = False
    if only_the_amount and call.reservation is not None:
        call.reservation.amount = None
        _count(facts, call, 1)
    else:
        call.reservation = call.place = None
        call.capped_on = call.capped_on if facts.project_usage is None else None


@contextmanager
def set_aside(facts: Facts, call: CallRecord) -> Iterator[None]:
    """So that a call is not judged against what it holds itself."""
    _count(facts, call, -1)
    yield
    _count(facts, call, 1)


def count_seconds(facts: Facts, call: CallRecord) -> None:
    if call.reservation and call.sending and not facts.run.implicit:
        used, seconds = facts.run.scope_seconds, max(facts.now - call.sending.sent_at, 0)
        for scope in call.reservation.scopes:
            used[scope] = round(used.get(scope, 0) + seconds, 3)


def count_in_project(facts: Facts, calls: int, cost_usd: Decimal) -> None:
    if (usage := facts.project_usage) is not None:
        usage.day_calls[ALL] = usage.day_calls.get(ALL, 0) + calls
        usage.day_spend[ALL] = usage.day_spend.get(ALL, Decimal(0)) + cost_usd


def _count(facts: Facts, call: CallRecord, sign: int) -> None:
    run, usage, held = facts.run, facts.usage, call.reservation
    if call.capped_on == usage.day:
        count_in_project(facts, sign, sign * call.cost_usd)
    for count in call.counts if call.counted else ():
        facts.count(count.key, count.size.copy_sign(sign), count.lapses_at)
    if held is None:
        return
    amount = held.amount if held.amount is None or sign > 0 else held.amount.copy_negate()
    counters = [(usage.day_calls, usage.day_spend)] if held.at // DAY == usage.day else []
    if call.run_id == run.id:
        if held.cost_usd:
            run.cost_usd += sign * held.cost_usd
        if not run.implicit:
            counters.append((run.scope_calls, run.spend))
        elif amount is not None:
            _add_to_the_hour(facts, call.purse, amount, held.at)
    for calls, spent in counters:
        for scope in held.scopes:
            calls[scope] = calls.get(scope, 0) + sign
        if amount is not None:
            spent[call.purse] = add(spent.get(call.purse, 0), amount)


def _whole(call: CallRecord) -> Decimal | None:
    return call.money.whole if call.money else None


def _add_to_the_hour(facts: Facts, purse: str, amount: Decimal, at: float) -> None:
    run = facts.run
    # One entry for each minute: the time of its last payment, and their sum.
    minutes = {int(last // 60): (last, total) for last, total in run.recent_spend.get(purse, ())}
    last, total = minutes.get(int(at // 60), (at, Decimal(0)))
    minutes[int(at // 60)] = (max(last, at), max(add(total, amount), Decimal(0)))
    run.recent_spend[purse] = list(minutes.values())
    run.recent_spend = {
        name: kept
        for name, entries in run.recent_spend.items()
        if (kept := [entry for entry in entries if entry[0] > facts.now - HOUR])
    }
