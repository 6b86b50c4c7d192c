"""An owner's own tests of a manifest: calls, and the status that each should get."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from policies.access.principals import Principal, Role
from policies.access.screening import unknown_tool
from policies.config.coding_tools import CodingTools, is_a_coding_agents
from policies.config.policy import Policy
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.lifecycle.deadlines import lapse
from policies.lifecycle.settlement import Report
from policies.lifecycle.steps import settling, step_on
from policies.loops.results import observe
from policies.replay.rehearsal import Rehearsal, envelope_of
from policies.replies.outcomes import Outcome
from policies.state.calls import Call, Decision, Send
from policies.state.hooks import Hook
from policies.values.envelope import Envelope, Executed, Status
from policies.values.json_values import encode_json

# Where a call expects nothing, these still show a slip in the case itself.
_SLIPS = (Status.UNKNOWN_TOOL, Status.INVALID_ARGUMENTS, Status.UNAVAILABLE)


class CaseCall(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    tool: str
    arguments: dict[str, Any] = {}
    lookups: dict[str, Any] = {}
    result: Any = None
    expect: Status | None = None
    # The names that its answer must give, in any order.
    rules: frozenset[str] | None = None
    # What a person then does, if it is held.
    decide: Literal["approve", "deny"] | None = None
    agent: str = "agent"
    on_behalf_of: str | None = None
    groups: tuple[str, ...] = ()
    # Each agent has a run of its own, unless it names one.
    run: str | None = None
    # For a coding agent's own tool. The first call's is the project's folder.
    cwd: str = "/project"
    after_seconds: Annotated[float, Meta(ge=0, le=10**8)] = 3


class Case(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    calls: Annotated[list[CaseCall], Meta(min_length=1)]

    def __post_init__(self) -> None:
        if all(call.expect is None and call.rules is None for call in self.calls):
            raise ValueError("no call has an `expect`, so this case cannot fail")


class Cases(Struct, frozen=True, forbid_unknown_fields=True):
    cases: Annotated[list[Case], Meta(min_length=1)]


def run_case(case: Case, tools: Mapping[str, Tool], policy: Policy) -> str | None:
    """Its first failure, in a sentence."""
    stage = Rehearsal(policy)
    made: dict[str | None, Call] = {}
    for number, asked in enumerate(case.calls, 1):
        stage.ledger.now += asked.after_seconds
        for record in list(stage.ledger.calls.values()):
            if record.due_at is not None:
                stage.ledger.submit(step_on(record, lapse))
        if problem := _problem(stage, f"call_{number}", asked, tools, made):
            return f"call {number} ({asked.tool}) {problem}"
    return None


def _problem(
    stage: Rehearsal,
    call_id: str,
    asked: CaseCall,
    tools: Mapping[str, Tool],
    made: dict[str | None, Call],
) -> str | None:
    tool, hook = tools.get(asked.tool), None
    if is_a_coding_agents(asked.tool) and (tool is None or tool.local):
        tool = tool or CodingTools(stage.policy).find(asked.tool, asked.arguments)
        hook = Hook(program="", cwd=asked.cwd)
    if tool is None:
        return _unmet(asked, unknown_tool(asked.tool, tools), asked.expect)
    if unknown := asked.lookups.keys() - tool.lookups.keys():
        return f"gives the lookup {min(unknown)}, which the tool does not make"
    caller = Principal(
        sub=asked.agent,
        roles=frozenset({Role.AGENT}),
        tiers=frozenset(Tier),
        run=asked.run or f"run-of-{asked.agent}".replace("/", "-").strip(),
        on_behalf_of=asked.on_behalf_of,
        groups=asked.groups,
    )
    call = stage.prepare(call_id, caller, tool, asked.arguments, asked.lookups, hook)
    call = made[call_id] = replace(call, key=call_id)
    said = _carry_out(stage, call, stage.admit(call), asked)
    # The host of a local tool is told to `proceed`, and the call then ends `ok`.
    expected = Status.OK if tool.local and asked.expect is Status.PROCEED else asked.expect
    if problem := _unmet(asked, said, expected):
        return problem
    # A resend is answered as the earlier call, which is then the one to decide.
    call = made.get(said.call_id, call)
    if asked.decide and not stage.is_held(call):
        return f"was not held, so there is nothing to {asked.decide}"
    if asked.decide:
        _carry_out(stage, call, stage.decide(call, approve=asked.decide == "approve"), asked)
    return None


def _carry_out(stage: Rehearsal, call: Call, decision: Decision, asked: CaseCall) -> Envelope:
    if not isinstance(decision, Send) and envelope_of(decision).status is not Status.PROCEED:
        return envelope_of(decision)
    assert call.action is not None
    result = encode_json(asked.result).decode()
    outcome = Outcome(status=Status.OK, executed=Executed.YES, result=result)
    report = Report(sender=call.id, outcome=outcome, attempts=1, seen=observe(call.action, outcome))
    order = Send(call.caller.project, call.caller.sub, call.run_id, call.id)
    return stage.ledger.submit(settling(order, report, stage.policy))


def _unmet(asked: CaseCall, said: Envelope, expected: Status | None) -> str | None:
    why = f". {said.message}" if said.message else ""
    if said.status is not expected and (expected or said.status in _SLIPS):
        return f"should be {expected or 'made'}, and is {said.status}{why}"
    if asked.rules is not None and asked.rules != set(said.rules):
        return f"should name the rules {sorted(asked.rules)}, and names {sorted(said.rules)}{why}"
    return None
