"""The one list of checks, for new, approved and resumed calls alike, and for a replay.

The first refusal or answer ends the list, and holds add up, so that a person is asked only once.
Shadow mode and waived holds are known only here.
"""

from msgspec import Struct

from policies.checks.approval import approval
from policies.checks.budget import budget
from policies.checks.duplicates import denied_before, duplicates
from policies.checks.limits import limits, rate
from policies.checks.loops import loops
from policies.checks.project_caps import project_caps
from policies.checks.spend import spend
from policies.checks.stops import run_state, screening, switches
from policies.checks.verdicts import ALLOW, LOOP_HOLD, Answer, Candidate, Hold, Refuse
from policies.state.calls import CallRecord, ShadowStop
from policies.state.facts import Facts
from policies.state.tallies import TallyKind
from policies.values.envelope import Status

CHECKS = (
    *(run_state, budget, switches, screening, denied_before, duplicates, loops),
    *(spend, limits, project_caps, rate, approval),
)


class Clearance(Struct):
    """Nothing refuses the call. With no holds, it runs."""

    holds: list[Hold] = []
    # False where a loop is held past a limit, which is checked again on approval.
    has_room: bool = True


def run_checks(facts: Facts, call: Candidate) -> Refuse | Answer | Clearance:
    record, clearance = call.record, Clearance()
    for check in CHECKS:
        if (verdict := check(facts, call)) is ALLOW:
            continue
        if verdict.loop is not None:
            facts.note_loop(record, verdict.loop)
        if isinstance(verdict, Hold) and verdict.code in record.waived:
            continue
        if call.policy.shadow and verdict.in_shadow and isinstance(verdict, Hold | Refuse):
            note_shadow_stop(facts, record, verdict)
            verdict = verdict.in_shadow
        if verdict.then is not None:
            verdict.then()
        record.screened_out |= verdict.screened_out and call.is_new
        if isinstance(verdict, Hold):
            record.stopped_by = record.stopped_by if clearance.holds else check.__name__
            clearance.holds.append(verdict)
        elif isinstance(verdict, Refuse | Answer):
            # A refusal would tell a looping agent that a step which it has taken is undone.
            if all(hold.code != LOOP_HOLD for hold in clearance.holds):
                record.stopped_by = check.__name__
                return verdict
            clearance.has_room = False
    return clearance


def note_shadow_stop(facts: Facts, call: CallRecord, verdict: Hold | Refuse) -> None:
    if not call.shadow:
        facts.run.shadow_stops += 1
        facts.tally(TallyKind.SHADOW_STOP, call)
    if isinstance(verdict, Hold):
        stop = ShadowStop(Status.PENDING_APPROVAL, verdict.reason)
    else:
        stop = ShadowStop(verdict.envelope.status, verdict.reason or verdict.envelope.message or "")
    call.shadow += () if stop in call.shadow else (stop,)
