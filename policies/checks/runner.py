"""The one list of checks, for new, approved and resumed calls alike, and for a replay.

The first refusal or answer ends the list, and holds add up, so that a person is asked only once.
Shadow mode, waived holds and grants are known only here.
"""

from collections.abc import Callable, Iterator

from msgspec import Struct

from policies.checks.approval import approval
from policies.checks.budget import budget
from policies.checks.duplicates import denied_before, duplicates
from policies.checks.label_limits import label_limits
from policies.checks.limits import limits, rate
from policies.checks.loops import loops
from policies.checks.near_twins import near_twins, same_subject
from policies.checks.noting import get_past_stops, note_shadow_stop, note_stop
from policies.checks.project_caps import project_caps
from policies.checks.rules import rules
from policies.checks.spend import spend
from policies.checks.stops import lookups, run_state, screening, switches
from policies.checks.verdicts import (
    ALLOW,
    LOOP_HOLD,
    Answer,
    Candidate,
    Hold,
    Refuse,
    Verdict,
)
from policies.checks.waivers import is_waived, use_a_grant
from policies.state.facts import Facts

Check = Callable[[Facts, Candidate], Verdict | list[Verdict]]
CHECKS: tuple[Check, ...] = (
    *(run_state, budget, switches, screening, denied_before, duplicates, lookups, near_twins),
    *(same_subject, loops, rules, spend, limits, label_limits, project_caps, rate, approval),
)


class Clearance(Struct):
    """Nothing refuses the call. With no holds, it runs."""

    holds: list[Hold] = []
    # False where a loop is held past a limit, which is checked again on approval.
    has_room: bool = True


def run_checks(facts: Facts, call: Candidate) -> Refuse | Answer | Clearance:
    record, clearance = call.record, Clearance()
    for name, verdict in _verdicts(facts, call):
        if verdict.loop is not None:
            facts.note_loop(record, verdict.loop)
        if isinstance(verdict, Hold) and is_waived(verdict, call):
            continue
        if verdict.only_noted:
            note_shadow_stop(facts, call, verdict)
            continue
        if (
            call.policy.shadows(call.tool)
            and verdict.in_shadow
            and isinstance(verdict, Hold | Refuse)
        ):
            note_shadow_stop(facts, call, verdict)
            verdict = verdict.in_shadow
        # A refusal would tell a looping agent that a step which it has taken is undone.
        ends = isinstance(verdict, Refuse | Answer) and all(
            hold.code != LOOP_HOLD for hold in clearance.holds
        )
        if ends:
            note_stop(facts, call, verdict)
        if verdict.then is not None:
            verdict.then()
        record.screened_out |= verdict.screened_out and call.is_new
        if isinstance(verdict, Hold):
            record.stopped_by = record.stopped_by if clearance.holds else name
            record.rules = tuple(dict.fromkeys(record.rules + verdict.rules))
            clearance.holds.append(verdict)
        elif isinstance(verdict, Refuse | Answer):
            if ends:
                record.stopped_by, record.rules = name, verdict.rules
                return verdict
            clearance.has_room = False
    if clearance.holds and call.is_new and use_a_grant(facts, call, clearance.holds):
        clearance.holds, record.stopped_by, record.rules = [], None, ()
    for hold in clearance.holds:
        note_stop(facts, call, hold)
    if facts.run.stops and not clearance.holds and not call.is_edit:
        get_past_stops(facts, call)
    return clearance


def _verdicts(facts: Facts, call: Candidate) -> Iterator[tuple[str, Verdict]]:
    for check in CHECKS:
        if (found := check(facts, call)) is not ALLOW:
            for verdict in found if isinstance(found, list) else (found,):
                yield check.__name__, verdict
