"""Tools and a policy as owners write them, judged by the real steps on the ledger in memory."""

from itertools import count

from policies.access.principals import Principal, Role
from policies.config.policy import build_policy
from policies.config.project import review_project
from policies.config.tiers import Tier
from policies.decisions.approvals import Approval, approving
from policies.decisions.reviews import Review
from policies.lifecycle.deadlines import lapse
from policies.lifecycle.settlement import Report
from policies.lifecycle.steps import settling, step_on
from policies.loops.results import observe
from policies.replay.rehearsal import Rehearsal, envelope_of
from policies.state.calls import Send
from tests.support.simulated_run import outcome_of
from tool_registry.definitions import parse_definition

HELD = "pending_approval"
_UPSTREAM = {"upstream": {"url": "https://tools.example.com/do"}}


def schema(**properties):
    """A text stands for a property of that type."""
    typed = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    return {"type": "object", "properties": typed}


class SimulatedProject:
    def __init__(self, policy=None, **tools):
        self.policy = build_policy(policy or {})
        self.tools = {
            name: parse_definition(name, _UPSTREAM | tool).as_tool(name, 1, self.policy)
            for name, tool in tools.items()
        }
        self.warnings = review_project(self.tools, self.policy)
        self.stage = Rehearsal(self.policy)
        self._calls, self._numbers = {}, count()

    def call(self, tool, arguments, *, lookups=None, reply=None, agent="a", run=None, **claims):
        """Each agent has a run of its own, unless it names one."""
        self.wait(3)
        claims = {"tiers": frozenset(Tier), "run": run or f"run-of-{agent}"} | claims
        caller = Principal(sub=agent, roles=frozenset({Role.AGENT}), **claims)
        call_id = f"call_{next(self._numbers):06}"
        call = self.stage.prepare(call_id, caller, self.tools[tool], arguments, lookups or {})
        self._calls[call_id] = call
        return self._carry_out(call, self.stage.admit(call), reply)

    def statuses(self, tool, *arguments, **options):
        return [self.call(tool, each, **options).status for each in arguments]

    def decide(self, held, *, approve):
        call = self._calls[held.call_id]
        return self._carry_out(call, self.stage.decide(call, approve=approve), None)

    def edit(self, held, arguments):
        """Approve with other arguments, and give the call as it then stands."""
        call, record = self._calls[held.call_id], self.record(held)
        edited = self.stage.prepare(call.id, call.caller, self.tools[call.tool_name], arguments, {})
        by = Principal(sub="fay", roles=frozenset({Role.APPROVER}))
        review = Review(id="edit", escalation_id=held.escalation_id, by=by)
        approval = Approval(edit=(edited, self.policy))
        return self.stage.ledger.submit(approving(record, review, approval))

    def record(self, envelope):
        return self.stage.ledger.calls[envelope.call_id]

    def wait(self, seconds):
        ledger = self.stage.ledger
        ledger.now += seconds
        for record in list(ledger.calls.values()):
            if record.due_at is not None and record.due_at <= ledger.now:
                ledger.submit(step_on(record, lapse))

    def _carry_out(self, call, decision, reply):
        if not isinstance(decision, Send):
            return envelope_of(decision)
        outcome = outcome_of({"id": call.id} if reply is None else reply)
        seen = observe(call.action, outcome)
        report = Report(sender=call.id, outcome=outcome, attempts=1, seen=seen)
        return self.stage.ledger.submit(settling(decision, report, self.policy))
