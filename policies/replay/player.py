"""Running a recorded run through the steps of a call, on the ledger in memory.

It runs in shadow mode, so one pass finds both the first loop and the first spent budget.
Approvals are taken as granted, and limits across runs, which a lone run cannot show, are lifted.
"""

import heapq
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from policies.access.principals import Principal, Role
from policies.checks.approval import APPROVAL_HOLD
from policies.config.effects import infer_effect
from policies.config.policy import Policy
from policies.config.tiers import parse_tier
from policies.config.tools import Tool
from policies.lifecycle import run_control
from policies.lifecycle.settlement import Report
from policies.lifecycle.steps import admitting, settling, step_for
from policies.loops.actions import describe_action
from policies.loops.results import observe
from policies.replay.memory import MemoryLedger
from policies.replay.recordings import RecordedCall, RecordedRun, Traits
from policies.replies import faults
from policies.replies.outcomes import Outcome
from policies.state.books import Step, T
from policies.state.calls import Call, CallRecord, Send
from policies.values.documents import entries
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
    duplicates: list[int] = []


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
    return _stops(recorded.id, player.calls.values())


class _Player:
    def __init__(self, recorded: RecordedRun, policy: Policy) -> None:
        details = recorded.tiergate
        run_id = f"{IMPLICIT_PREFIX}replay" if details.implicit else "replay"
        self._ledger = MemoryLedger(_START)
        self._run = self._ledger.open_run("default", run_id, details.agent)
        self._run.agents, self._run.profile = details.agents, details.profile
        self._run.budget, self._run.extension = details.budget, details.extension
        self._policy, self.calls = policy, self._ledger.calls
        self._in_flight: list[tuple[float, int, Send, Report]] = []
        self._now = _START
        self._offset: float | None = None

    def play(self, index: int, recorded: RecordedCall, traits: Traits) -> None:
        self._advance(recorded.seconds_since_epoch())
        details, arguments = recorded.tiergate, recorded.argument_object()
        named = dict(entries(traits.input_schema, "properties")) or arguments
        tool = Tool(
            name=recorded.tool,
            tier=parse_tier(traits.tier or recorded.tier),
            polling=traits.polling,
            idempotent=traits.idempotent,
            effect=details.effect or infer_effect(recorded.tool, named),
            repeatable=traits.repeatable,
            cost_usd=traits.cost_usd,
            overrides=replace(traits.policy, **dict.fromkeys(_LIFTED)),
        )
        twin_print = fingerprint(tool.name, arguments)
        action = describe_action(tool, arguments, twin_print, details.person)
        agent = details.agent or self._run.agent
        call = Call(
            id=f"call_{index:09}",
            caller=Principal(
                sub=agent,
                roles=frozenset({Role.AGENT}),
                run=self._run.id,
                on_behalf_of=details.person,
            ),
            run_id=self._run.id,
            tool_name=tool.name,
            tool=tool,
            arguments="",
            fingerprint=twin_print,
            action=action,
            refusal=_SCREENED_OUT if details.screened_out else None,
        )
        if details.reported is not None:
            report = partial(run_control.take_usage, report=details.reported, policy=self._policy)
            self._submit(step_for(call, report), self._now)
        self._run.calls = index
        decision = self._submit(admitting(call, self._policy), self._now)
        self._run.waiting |= details.held
        if details.held and call.id in self.calls:
            # As for an approved call, whose wait is none of the run's time.
            self.calls[call.id].waived = (APPROVAL_HOLD,)
        if isinstance(decision, Send) and decision.call_id == call.id:
            outcome = _outcome(recorded) if details.ran else faults.not_sent()
            seen = observe(action, outcome) if details.ran else None
            sent = Report(sender=call.id, outcome=outcome, attempts=1, seen=seen)
            heapq.heappush(self._in_flight, (self._now + details.seconds, index, decision, sent))

    def settle_until(self, moment: float) -> None:
        while self._in_flight and self._in_flight[0][0] <= moment:
            ended_at, _, order, report = heapq.heappop(self._in_flight)
            self._submit(settling(order, report, self._policy), ended_at)

    def _advance(self, at: float | None) -> None:
        if at is None:
            self._now += _UNTIMED_GAP
        else:
            self._offset = self._now - at if self._offset is None else self._offset
            self._now = max(self._now, at + self._offset)
        self.settle_until(self._now)

    def _submit(self, step: Step[T], now: float) -> T:
        self._ledger.now = now
        return self._ledger.submit(step)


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


def _stops(run_id: str | int, records: Iterable[CallRecord]) -> Stops:
    stops = Stops(run_id)
    for call in records:
        if stops.budget_stop is None and any(stop.status in _SPENT for stop in call.shadow):
            stops.budget_stop = call.index
        held = any(stop.status is Status.PENDING_APPROVAL for stop in call.shadow)
        if call.envelope().status is Status.DUPLICATE and not held:
            stops.duplicates.append(call.index)
        loop = call.loop
        if loop is None or loop.severity is Severity.LOW or stops.loop_stop is not None:
            continue
        if loop.severity is not Severity.MODERATE:
            stops.loop_stop = call.index
        elif stops.first_warning is None:
            stops.first_warning = call.index
        stops.kind, stops.severity = loop.kind, loop.severity
    return stops
