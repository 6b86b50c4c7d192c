"""One run driven through the real `admit` and `settle`, in memory, on a clock of its own."""

import json
from dataclasses import dataclass
from functools import partial
from itertools import count

from policies.access.principals import Principal, Role
from policies.config.allowances import UsageReport
from policies.config.effects import infer_effect
from policies.config.policy import build_policy
from policies.config.spend import Spend
from policies.config.tiers import Tier, ToolOverrides
from policies.config.tools import Tool
from policies.lifecycle.runs import run_control
from policies.lifecycle.settlement import Report
from policies.lifecycle.steps import admitting, settling
from policies.loops.results import observe
from policies.preparation.drafts import Draft
from policies.replay.memory import MemoryLedger
from policies.replies.outcomes import Outcome
from policies.state.books import Step
from policies.state.calls import Send, Wait
from policies.values.envelope import Executed, Status
from policies.values.findings import Severity
from policies.values.names import IMPLICIT_PREFIX

START = 1_767_254_400.0


@dataclass
class Failure:
    message: str
    status: Status = Status.TOOL_ERROR
    retry_after: float | None = None


def tool(name, tier="read_only", *, loops=None, **traits):
    """A write gets room for more calls than its tier has, so that only loop rules stop it."""
    roomy = tier in ("communication", "financial", "admin")
    overrides = ToolOverrides(
        loops=loops,
        max_calls_per_run=1000 if roomy else None,
        max_calls_per_minute=1000 if roomy else None,
        approval="never" if roomy else None,
        near_twins="allow",
    )
    spend = Spend(amount="/amount") if tier == "financial" else None
    traits.setdefault("effect", infer_effect(name, ()))
    return Tool(name=name, tier=Tier(tier), overrides=overrides, spend=spend, **traits)


def outcome_of(reply):
    if not isinstance(reply, Failure):
        return Outcome(status=Status.OK, executed=Executed.YES, result=json.dumps(reply))
    return Outcome(
        status=reply.status,
        executed=Executed.NO,
        message=reply.message,
        retry_after_seconds=reply.retry_after,
    )


def is_stop(envelope):
    return envelope.loop is not None and envelope.loop.severity is not Severity.MODERATE


class SimulatedRun:
    def __init__(self, *, implicit=False, gap=2, profile="default", agents=(), policy=None):
        self.now, self.gap = START, gap
        self.policy = build_policy(policy or {})
        self.ledger = MemoryLedger(START)
        self.run = self.ledger.open_run(
            "default", f"{IMPLICIT_PREFIX}a" if implicit else "task", "a"
        )
        self.run.profile, self.run.agents = profile, agents
        self.history, self.usage = (
            self.ledger.histories["default", self.run.id],
            self.ledger.agents["default", "a"],
        )
        self.answers = []
        self._ids = count()

    def call(self, tool, arguments, reply, *, gap=None, seconds=0.05, agent="a"):
        """Wait `gap`, and make a call that takes `seconds` if it is let through."""
        self.now += self.gap if gap is None else gap
        decision, record, action = self.admit(tool, arguments, agent)
        if isinstance(decision, Send):
            self.now += seconds
            decision = self.settle(record, action, outcome_of(reply))
        self.answers.append(decision.envelope if isinstance(decision, Wait) else decision)
        return self.answers[-1]

    def call_at_once(self, tool, calls):
        """Admit every (arguments, reply) before any is answered."""
        self.now += self.gap
        admitted = [self.admit(tool, arguments) for arguments, _ in calls]
        for (decision, record, action), (_, reply) in zip(admitted, calls, strict=True):
            self.now += 0.05
            if isinstance(decision, Send):
                decision = self.settle(record, action, outcome_of(reply))
            self.answers.append(decision.envelope if isinstance(decision, Wait) else decision)

    def until_stopped(self, calls, **how):
        """The answer that stopped these (tool, arguments, reply), or None."""
        return next(filter(is_stop, (self.call(*call, **how) for call in calls)), None)

    def report(self, **usage):
        take = partial(run_control.take_usage, report=UsageReport(**usage), policy=self.policy)
        self.submit(Step(project="default", agent="a", run_id=self.run.id, decide=take))

    def admit(self, tool, arguments, agent="a"):
        caller = Principal(sub=agent, roles=frozenset({Role.AGENT}), tiers=frozenset(Tier))
        call_id = f"call_{next(self._ids):06}"
        call = Draft(call_id, caller, self.run.id, tool, arguments, self.policy).finish()
        return (
            self.submit(admitting(call, self.policy)),
            self.ledger.calls.get(call.id),
            call.action,
        )

    def settle(self, record, action, outcome):
        seen = observe(action, outcome)
        report = Report(sender=record.id, outcome=outcome, attempts=1, seen=seen)
        order = Send(record.project, record.agent, record.run_id, record.id)
        return self.submit(settling(order, report, self.policy))

    @property
    def flagged(self):
        """The places of the calls that were warned about or did not reach their tool."""
        return [n for n, answer in enumerate(self.answers) if answer.loop or not answer.attempts]

    @property
    def stopped(self):
        return [n for n, answer in enumerate(self.answers) if not answer.attempts]

    def submit(self, step):
        self.ledger.now = self.now
        return self.ledger.submit(step)
