"""What must hold of limits by label, near twins and denials.

These go by the requests as they were made, and by none of the gateway's own digests.
"""

from collections import Counter

from policies.state.calls import CallState
from policies.state.escalations import EscalationState
from tests.model.promises import HOUR, require, same_person
from tests.model.world import TOOLS


def check_limits(referee, call):
    """A call goes out."""
    books, thing = referee.books, referee.requests[call.id].thing
    out = [c for c in map(books.calls.get, referee.started) if c.tool == call.tool]
    for name, limit in TOOLS[call.tool].limits.items():
        counted = [
            other
            for other in out
            if referee.counts(other)
            and (not limit.per or referee.requests[other.id].thing == thing)
            and (limit.seconds is None or other.sending.sent_at > books.now - limit.seconds)
            # A person let it past, and knew of those that were ahead of it.
            and f"label_limit:{name}" not in other.waived
        ]
        used = len(counted) if limit.max_calls else sum(other.amount for other in counted)
        require(used <= (limit.max_calls or limit.max_amount), "no limit is passed", name, call.id)


def check_near_twins(referee, call, policy):
    """A call goes out for the first time."""
    if policy.tiers[call.tier].dedupe != "strict" or "near_twin" in call.waived:
        return
    for twin, asked in _about_the_same_thing(referee, call):
        request = referee.requests[call.id]
        if asked.amount != request.amount or asked.wording == request.wording:
            continue
        same_run, same_agent = twin.run_id == call.run_id, twin.agent == call.agent
        lately = referee.world.effect_at.get(twin.id, 0) > call.created_at - HOUR
        in_run = same_run and (lately or not call.run_id.startswith("implicit:"))
        done = referee.world.effects[twin.id] and (
            in_run or (same_agent and lately and call.amount)
        )
        at_work = (same_run or same_agent) and referee.could_still_act(twin.id)
        require(not done and not at_work, "a near twin needs a person", twin.id, call.id)


def check_denials(referee, call):
    """A request has become a new call, which is running or held."""
    lasts = HOUR if call.run_id.startswith("implicit:") else float("inf")
    # An edited call binds what its agent asked for, which the referee no longer has.
    others = (other for other, _ in _about_the_same_thing(referee, call) if not other.asked)
    in_run = [other for other in others if other.run_id == call.run_id]
    denied = [
        other
        for other in in_run
        if other.was(EscalationState.DENIED) and other.updated_at > call.created_at - lasts
    ]
    if denied or any(other.state is CallState.HELD for other in in_run):
        require(call.state is CallState.HELD, "a denial binds the deed", call.id)
    require(len(denied) < 2 or call.loop, "nobody is asked after two denials", call.id)


def check_totals(referee):
    books, held = referee.books, Counter()
    books.catch_up()
    for call in books.calls.values():
        live = call.state is not CallState.DONE or referee.counts(call)
        if TOOLS[call.tool].limits and call.sending:
            require(call.counted == live or call.waived, "totals add up", call)
        for count in call.counts if call.counted else ():
            held[count.key] += count.size * (count.lapses_at is None or count.lapses_at > books.now)
    require(Counter(books.totals) == held, "totals add up", books.totals, held)


def _about_the_same_thing(referee, call):
    request = referee.requests[call.id]
    for other in referee.books.calls.values():
        asked = referee.requests[other.id]
        alike = (asked.tool, asked.thing) == (request.tool, request.thing)
        if alike and other.id != call.id and same_person(asked.person, request.person):
            yield other, asked
