"""Running recorded calls through a rehearsal, in the order of their times.

A held call is approved at once, unless the recording shows that it was denied or still waits.
"""

import heapq
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from policies.access.principals import Principal, Role
from policies.checks.approval import APPROVAL_HOLD
from policies.config.effects import infer_effect
from policies.config.linking import link, relink
from policies.config.policy import Policy
from policies.config.tiers import Tier, parse_tier
from policies.config.tools import Tool
from policies.lifecycle.runs import run_control
from policies.lifecycle.settlement import Report
from policies.lifecycle.steps import settling, step_for
from policies.loops.results import observe
from policies.replay.recordings import RecordedCall, RecordedRun
from policies.replay.rehearsal import START, Rehearsal, envelope_of
from policies.replies import faults
from policies.replies.outcomes import Outcome
from policies.state.calls import Call, CallRecord, Send
from policies.state.runs import Run
from policies.values.documents import entries
from policies.values.envelope import Executed, Status, answer
from policies.values.json_values import encode_json
from policies.values.names import IMPLICIT_PREFIX
from policies.values.schemas import ArgumentSchema

# For calls with no time: too slow for a burst, and too quick for polling.
_UNTIMED_GAP = 3
_SCREENED_OUT = answer(Status.BAD_REQUEST, "It was refused when it was recorded.", None)
_ALL_TIERS = frozenset(Tier)


class Setup(Struct, frozen=True):
    """What is tried. Its tools stand in for what was recorded of them."""

    policy: Policy
    tools: Mapping[str, Tool] = {}
    # Those whose tier is the recorded one.
    untiered: Collection[str] = ()
    # Settings that no tool's own `policy` may give.
    lifted: Collection[str] = ()


class Played(Struct, frozen=True):
    """A call's first answer. One that was sent is `ok`, whatever its tool then said."""

    status: Status
    rules: tuple[str, ...] = ()
    message: str | None = None
    # The check that gave it.
    check: str | None = None


class Player:
    def __init__(self, runs: Sequence[RecordedRun], setup: Setup) -> None:
        self._runs, self._setup, self._stage = runs, setup, Rehearsal(setup.policy)
        self._in_flight: list[tuple[float, str, Send, Report]] = []

    @property
    def records(self) -> Collection[CallRecord]:
        return self._stage.ledger.calls.values()

    @property
    def runs(self) -> Collection[Run]:
        return self._stage.ledger.runs.values()

    def play(self) -> list[list[Played]]:
        """For each run, each of its calls."""
        played: list[list[Played]] = [[] for _ in self._runs]
        opened: dict[int, Run] = {}
        for at, number, index in sorted(_timetable(self._runs)):
            self._settle_until(at)
            self._stage.ledger.now = at
            if number not in opened:
                opened[number] = self._open(number)
            recorded = self._runs[number].calls[index]
            call_id = f"call_{index:09}" + (f"_of_run_{number}" if number else "")
            played[number].append(self._play(opened[number], index, call_id, recorded))
        self._settle_until(float("inf"))
        return played

    def _open(self, number: int) -> Run:
        details = self._runs[number].tiergate
        run_id = f"{IMPLICIT_PREFIX if details.implicit else ''}replay-{number}"
        run = self._stage.ledger.open_run("default", run_id, details.agent)
        run.agents, run.profile, run.folder = details.agents, details.profile, details.folder
        run.budget, run.extension = details.budget, details.extension
        return run

    def _play(self, run: Run, index: int, call_id: str, recorded: RecordedCall) -> Played:
        stage, details, arguments = self._stage, recorded.tiergate, recorded.argument_object()
        caller = Principal(
            sub=details.agent or run.agent,
            roles=frozenset({Role.AGENT}),
            tiers=_ALL_TIERS,
            run=run.id,
            on_behalf_of=details.person,
            groups=details.groups,
        )
        tool = self._tool(recorded, arguments)
        call = stage.prepare(call_id, caller, tool, arguments, recorded.lookups, details.hook)
        if details.screened_out:
            call = replace(call, refusal=_SCREENED_OUT)
        if details.reported is not None:
            report = partial(run_control.take_usage, report=details.reported, policy=stage.policy)
            stage.ledger.submit(step_for(call, report))
        run.calls = index
        decision, played = stage.admit(call), Played(Status.OK)
        record = stage.ledger.calls.get(call.id)
        if not isinstance(decision, Send):
            said = envelope_of(decision)
            played = Played(
                said.status, said.rules, said.message, record.stopped_by if record else None
            )
        run.waiting |= details.held
        if stage.is_held(call) and details.status is not Status.PENDING_APPROVAL:
            decision = stage.decide(call, approve=details.status is not Status.DENIED)
            run.waiting = details.held
        elif details.held and record is not None and not stage.is_held(call):
            # As for an approved call, whose wait is none of the run's time.
            record.waived = (APPROVAL_HOLD,)
        if isinstance(decision, Send) and decision.call_id == call.id:
            ends_at = stage.ledger.now + details.seconds
            heapq.heappush(self._in_flight, (ends_at, call.id, decision, _report(call, recorded)))
        return played

    def _tool(self, recorded: RecordedCall, arguments: dict[str, Any]) -> Tool:
        details, setup = recorded.tiergate, self._setup
        tier = parse_tier(details.tier or recorded.tier)
        if (tool := setup.tools.get(recorded.tool)) is None or (details.hook and not tool.local):
            tool = Tool(
                name=recorded.tool,
                tier=tier,
                polling=details.polling,
                idempotent=details.idempotent,
                repeatable=details.repeatable,
                cost_usd=details.cost_usd,
                overrides=details.policy,
            )
            if setup.policy.rules or setup.policy.limits:
                tool = link(tool, setup.policy)
            named = dict(entries(details.input_schema, "properties"))
        else:
            if tool.name in setup.untiered and tool.tier is not tier:
                tool = relink(replace(tool, tier=tier), setup.policy)
            named = dict(entries(tool.schema.document, "properties"))
            if b"[redacted_" in encode_json(arguments):
                # A placeholder would fail the schema, and is no amount.
                spend = None if tool.redacts_amount else tool.spend
                tool = replace(tool, schema=ArgumentSchema({}), spend=spend)
        own = dict.fromkeys(setup.lifted) | ({"repair": False} if tool.local else {})
        return replace(
            tool,
            local=False,
            effect=details.effect or infer_effect(tool.name, named or arguments),
            overrides=replace(tool.overrides, **own),
        )

    def _settle_until(self, moment: float) -> None:
        while self._in_flight and self._in_flight[0][0] <= moment:
            self._stage.ledger.now, _, order, report = heapq.heappop(self._in_flight)
            self._stage.ledger.submit(settling(order, report, self._stage.policy))


def _timetable(runs: Sequence[RecordedRun]) -> Iterator[tuple[float, int, int]]:
    """When each call comes, with its run's place and its own. A run with no dates follows on."""
    now = START
    for number, run in enumerate(runs):
        offset = None
        for index, call in enumerate(run.calls):
            if (at := call.seconds_since_epoch()) is None:
                now += _UNTIMED_GAP
            elif index == 0 and at >= START:
                now, offset = at, 0.0
            else:
                offset = now - at if offset is None else offset
                now = max(now, at + offset)
            yield now, number, index


def _report(call: Call, recorded: RecordedCall) -> Report:
    result, details = recorded.result, recorded.tiergate
    text = encode_json(result).decode()
    if not details.ran:
        # What was refused when it was recorded would use up its limits if it were sent.
        refused = details.status in (Status.FORBIDDEN, Status.LIMIT_EXCEEDED)
        would_work = Outcome(status=Status.OK, executed=Executed.YES)
        outcome = (
            would_work
            if refused and (call.meaning.counts or call.meaning.money)
            else faults.not_sent()
        )
        return Report(sender=call.id, outcome=outcome, attempts=1)
    outcome = Outcome(status=Status.OK, executed=Executed.YES, result=text)
    if recorded.is_error:
        outcome = Outcome(
            status=details.status or Status.TOOL_ERROR,
            executed=details.executed or Executed.NO,
            message=result if isinstance(result, str) else text,
            retry_after_seconds=details.retry_after_seconds,
        )
    assert call.action is not None
    return Report(sender=call.id, outcome=outcome, attempts=1, seen=observe(call.action, outcome))
