"""Running a recorded run through `admit` and `settle`, with nothing behind them.

It runs in shadow mode, so one pass finds both the first loop and the first spent budget.
Approvals are taken as granted, and limits across runs, which a lone run cannot show, are lifted.
"""

import heapq
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from policies.access.principals import Principal, Role
from policies.config.policy import Policy
from policies.config.tiers import parse_tier
from policies.config.tools import Tool
from policies.lifecycle import faults, run_control
from policies.lifecycle.admission import admit
from policies.lifecycle.clearance import APPROVAL_HOLD
from policies.lifecycle.settlement import Report, settle
from policies.loops.actions import describe_action
from policies.loops.history import History
from policies.loops.results import observe
from policies.replay.recordings import RecordedCall, RecordedRun, Traits
from policies.replies.outcomes import Outcome
from policies.state.calls import Call, CallRecord, Send
from policies.state.facts import Changes, Facts
from policies.state.runs import new_run
from policies.state.usage import AgentUsage
from policies.values.envelope import Executed, Status, answer
from policies.values.findings import Kind, Severity
from policies.values.fingerprints import fingerprint
from policies.values.json_values import encode_json
from policies.values.names import IMPLICIT_PREFIX

_START = 1e9
# For calls with no time: too slow for a burst, and too quick for polling.
_UNTIMED_GAP = 3
_LIFTED: dict[str, Any] = {
    "approval": "never",
    "require_key": False,
    "max_calls_per_minute": 10**15,
    "max_calls_per_day": 10**15,
}
_SCREENED_OUT = answer(Status.BAD_REQUEST, "It was refused when it was recorded.", None)
_SPENT = (Status.BUDGET_EXCEEDED, Status.LIMIT_EXCEEDED)


class Stops(Struct):
    id: str | int
    loop_stop: int | None = None
    first_warning: int | None = None
    budget_stop: int | None = None
    kind: Kind | None = None
    severity: Severity | None = None


def replay(recorded: RecordedRun, policy: Policy, traits: Mapping[str, Traits]) -> Stops:
    """`traits`, by tool, stand in for those that the recording has."""
    tiers = {tier: replace(rules, **_LIFTED) for tier, rules in policy.tiers.items()}
    lifted = dict.fromkeys(("max_calls_per_minute", "max_calls_per_day"))
    profiles = {
        name: replace(p, tiers={tier: replace(o, **lifted) for tier, o in p.tiers.items()})
        for name, p in policy.profiles.items()
    }
    player = _Player(recorded, replace(policy, mode="shadow", tiers=tiers, profiles=profiles))
    for index, call in enumerate(recorded.calls):
        player.play(index, call, traits.get(call.tool) or call.tiergate)
    player.settle_until(float("inf"))
    return _verdict(recorded.id, player.records)


class _Player:
    def __init__(self, recorded: RecordedRun, policy: Policy) -> None:
        details = recorded.tiergate
        run_id = f"{IMPLICIT_PREFIX}replay" if details.implicit else "replay"
        self._run = new_run("replay", run_id, details.agent, _START)
        self._run.agents, self._run.profile = details.agents, details.profile
        self._run.budget, self._run.extension = details.budget, details.extension
        self._policy, self._history, self._usage = policy, History(), AgentUsage()
        self._twins: defaultdict[str, deque[CallRecord]] = defaultdict(lambda: deque(maxlen=8))
        self._in_flight: list[tuple[float, int, CallRecord, Report]] = []
        self._now = _START
        self._offset: float | None = None
        self.records: list[CallRecord] = []

    def play(self, index: int, recorded: RecordedCall, traits: Traits) -> None:
        self._advance(recorded.seconds_since_epoch())
        details, arguments = recorded.tiergate, recorded.argument_object()
        tool = Tool(
            name=recorded.tool,
            tier=parse_tier(traits.tier or recorded.tier),
            polling=traits.polling,
            idempotent=traits.idempotent,
            cost_usd=traits.cost_usd,
            overrides=replace(traits.policy, **dict.fromkeys(_LIFTED)),
        )
        twin_print = fingerprint(tool.name, arguments)
        action = describe_action(tool, arguments, twin_print)
        agent = details.agent or self._run.agent
        call = Call(
            id=f"call_{index}",
            caller=Principal(sub=agent, roles=frozenset({Role.AGENT}), run=self._run.id),
            run_id=self._run.id,
            tool_name=tool.name,
            tool=tool,
            arguments="",
            fingerprint=twin_print,
            action=action,
            refusal=_SCREENED_OUT if details.screened_out else None,
        )
        facts = self._facts(self._now)
        facts.twins = list(self._twins[twin_print])
        if details.reported is not None:
            run_control.take_usage(facts, details.reported, self._policy)
        self._run.calls = index
        decision = admit(facts, call, self._policy)
        self._run.waiting |= details.held
        if (record := facts.changes.calls.get(call.id)) is None:
            return
        self.records.append(record)
        if details.held:
            # As for an approved call, whose wait is none of the run's time.
            record.waived = (APPROVAL_HOLD,)
        if isinstance(decision, Send):
            self._twins[twin_print].append(record)
            outcome = _outcome(recorded) if details.ran else faults.not_sent()
            seen = observe(action, outcome) if details.ran else None
            report = Report(sender=call.id, outcome=outcome, attempts=1, seen=seen)
            heapq.heappush(self._in_flight, (self._now + details.seconds, index, record, report))

    def settle_until(self, moment: float) -> None:
        while self._in_flight and self._in_flight[0][0] <= moment:
            ended_at, _, record, report = heapq.heappop(self._in_flight)
            settle(self._facts(ended_at), record, report, self._policy)

    def _advance(self, at: float | None) -> None:
        if at is None:
            self._now += _UNTIMED_GAP
        else:
            self._offset = self._now - at if self._offset is None else self._offset
            self._now = max(self._now, at + self._offset)
        self.settle_until(self._now)

    def _facts(self, now: float) -> Facts:
        return Facts(now, self._run, self._history, self._usage, Changes())


def _outcome(recorded: RecordedCall) -> Outcome:
    result, details = recorded.result, recorded.tiergate
    text = encode_json(result).decode()
    if not recorded.is_error:
        return Outcome(status=Status.OK, executed=Executed.YES, result=text)
    return Outcome(
        status=details.status or Status.TOOL_ERROR,
        executed=details.executed or Executed.NO,
        message=result if isinstance(result, str) else text,
        retry_after_seconds=details.retry_after_seconds,
    )


def _verdict(run_id: str | int, records: list[CallRecord]) -> Stops:
    verdict = Stops(run_id)
    for call in records:
        if verdict.budget_stop is None and any(stop.status in _SPENT for stop in call.shadow):
            verdict.budget_stop = call.index
        loop = call.loop
        if loop is None or loop.severity is Severity.LOW or verdict.loop_stop is not None:
            continue
        if loop.severity is not Severity.MODERATE:
            verdict.loop_stop = call.index
        elif verdict.first_warning is None:
            verdict.first_warning = call.index
        verdict.kind, verdict.severity = loop.kind, loop.severity
    return verdict
