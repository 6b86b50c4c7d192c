"""Which earlier call, if any, a new one is a repeat of.

Keys guard against the network, which resends a request. Fingerprints guard against the model,
which sends the same call anew.
"""

from collections.abc import Iterator

from policies.config.tiers import HIGH_STAKES, Tier, TierRules
from policies.config.tools import Tool
from policies.state.calls import Call, CallRecord, TwinKind
from policies.state.escalations import EscalationState
from policies.state.facts import Facts
from policies.state.usage import DAY
from policies.values.envelope import Envelope, Status, answer

_HOUR = 3600
_REFUSED_BY_REVIEW = {EscalationState.DENIED, EscalationState.EXPIRED, EscalationState.CANCELLED}


def bind_key(facts: Facts, call: Call, record: CallRecord) -> None:
    if call.key is not None:
        lifetime = 30 * DAY if record.tier in HIGH_STAKES else DAY
        owner = (call.caller.project, call.caller.sub, call.key)
        facts.changes.keys[owner] = (record.id, facts.now + lifetime)


def guards_twins(tool: Tool, rules: TierRules) -> bool:
    return tool.writes and not tool.idempotent and rules.dedupe != "none"


def twin_to_join(facts: Facts, call: Call, tool: Tool, rules: TierRules) -> CallRecord | None:
    """A twin that is unsettled, or whose outcome this run is still waiting to hear."""
    for twin in _twins(facts, call.caller.sub):
        if twin.standing is TwinKind.UNSETTLED and _stands_in(facts, twin):
            return twin
    for twin in _twins(facts, call.caller.sub):
        if not _awaited(facts, twin):
            continue
        # A write that ran with no person involved is answered as the duplicate that it is.
        if twin.waived or not (twin.succeeded and guards_twins(tool, rules)):
            return twin if _has_news(twin) else None
    return None


def denied_twin(facts: Facts, call: Call, rules: TierRules) -> CallRecord | None:
    for twin in _twins(facts, call.caller.sub):
        refused = twin.escalation is not None and twin.escalation.state in _REFUSED_BY_REVIEW
        # One that the gateway withdrew was refused by nobody.
        refused = refused and twin.envelope().status is Status.DENIED
        if refused and _in_run(facts, twin) and not _too_old(facts, twin, _lookback(rules)):
            return twin
    return None


def succeeded_twin(facts: Facts, call: Call, tool: Tool, rules: TierRules) -> CallRecord | None:
    if not guards_twins(tool, rules):
        return None
    across_runs = tool.tier is Tier.FINANCIAL and rules.dedupe == "strict"
    for twin in _twins(facts, call.caller.sub):
        if not twin.succeeded:
            continue
        if _awaited(facts, twin):
            return twin
        if _in_run(facts, twin) and not _too_old(facts, twin, _lookback(rules)):
            if rules.dedupe == "strict" or not _overwritten(facts, twin):
                return twin
        elif across_runs and twin.updated_at > facts.now - _HOUR:
            return twin
    return None


def count_repeat(facts: Facts, twin: CallRecord) -> int:
    """Which uninvited repeat of `twin` this is, from 1. Zero if the gateway invited it."""
    note = facts.run.encounter(twin)
    note.awaiting = False
    if note.invited:
        note.invited -= 1
        return 0
    note.repeats += 1
    return note.repeats


def duplicate_of(twin: CallRecord) -> Envelope:
    envelope = answer(
        Status.DUPLICATE,
        f"This same call to {twin.tool} has already succeeded, so it was not done again. "
        "The result is that of the earlier call.",
        "Treat this step as done and go on with the next. Do not send it again. If a second one "
        "is really wanted, tell the user that it needs a person's approval.",
    )
    envelope.duplicate_of = twin.id
    return envelope


def _twins(facts: Facts, agent: str) -> Iterator[CallRecord]:
    """Those of this run or this agent, newest first."""
    for twin in sorted(facts.twins, key=lambda twin: twin.updated_at, reverse=True):
        if twin.run_id == facts.run.id or twin.agent == agent:
            yield twin


def _stands_in(facts: Facts, twin: CallRecord) -> bool:
    """Another run's read may have another answer. It counts only if it needed approval."""
    needed_approval = twin.escalation is not None and twin.loop is None
    return twin.writes or twin.run_id == facts.run.id or needed_approval


def _in_run(facts: Facts, twin: CallRecord) -> bool:
    # A run that joined a twin was told that resending is safe, so it stays this run's twin.
    note = facts.run.encounters.get(twin.id)
    return twin.run_id == facts.run.id or (note is not None and note.joined)


def _awaited(facts: Facts, twin: CallRecord) -> bool:
    """The run was told to send it again for its outcome, so doing that must not repeat it."""
    note = facts.run.encounters.get(twin.id)
    if note is None or not note.awaiting or _too_old(facts, twin, _HOUR):
        return False
    # Set A with approval, set B, set A: that asks for A anew, and a person will see it.
    return not (twin.waived and twin.succeeded and note.tool_used_at > twin.updated_at)


def _overwritten(facts: Facts, twin: CallRecord) -> bool:
    """Whether a different write may have taken effect in the run since."""
    run = facts.run
    latest = twin.id if twin.run_id == run.id else run.encounters[twin.id].last_write
    return run.last_write != latest or bool(run.writes_under_way)


def _has_news(twin: CallRecord) -> bool:
    """False for an unknown outcome resolved as not executed, which frees the call."""
    resolved = twin.escalation is not None and twin.escalation.state is EscalationState.RESOLVED
    return twin.standing is not None and (twin.succeeded or not resolved)


def _lookback(rules: TierRules) -> float:
    return _HOUR if rules.dedupe == "strict" else 60


def _too_old(facts: Facts, twin: CallRecord, lookback: float) -> bool:
    return facts.run.implicit and twin.updated_at <= facts.now - lookback
