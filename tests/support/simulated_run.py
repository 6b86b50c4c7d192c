"""One run driven through the real `admit` and `settle`, in memory, on a clock of its own."""

import json
from collections import defaultdict, deque
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

from policies.access.principals import Principal, Role
from policies.config.allowances import UsageReport
from policies.config.policy import build_policy
from policies.config.tiers import Tier, ToolOverrides
from policies.config.tools import Spend, Tool
from policies.lifecycle import run_control
from policies.lifecycle.admission import admit
from policies.lifecycle.settlement import Report, settle
from policies.loops.actions import describe_action
from policies.loops.history import History
from policies.loops.results import observe
from policies.replies.outcomes import Outcome
from policies.state.calls import Call, Send, Wait
from policies.state.facts import Changes, Facts
from policies.state.runs import new_run
from policies.state.usage import AgentUsage
from policies.values.envelope import Executed, Status
from policies.values.findings import Severity
from policies.values.fingerprints import fingerprint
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
    )
    spend = Spend(amount="/amount") if tier == "financial" else None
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
        self.run = new_run("test", f"{IMPLICIT_PREFIX}a" if implicit else "task", "a", START)
        self.run.profile, self.run.agents = profile, agents
        self.history, self.usage = History(), AgentUsage()
        self.answers = []
        self._twins = defaultdict(lambda: deque(maxlen=4))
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
        run_control.take_usage(self._facts(), UsageReport(**usage), self.policy)

    def admit(self, tool, arguments, agent="a"):
        twin_print = fingerprint(tool.name, arguments)
        call = Call(
            id=f"call_{next(self._ids)}",
            caller=Principal(sub=agent, roles=frozenset({Role.AGENT})),
            run_id=self.run.id,
            tool_name=tool.name,
            tool=tool,
            arguments="",
            fingerprint=twin_print,
            action=describe_action(tool, arguments, twin_print),
            amount=Decimal(arguments["amount"]) if tool.spend else None,
        )
        facts, twins = self._facts(), self._twins[twin_print]
        facts.twins = list(twins)
        decision = admit(facts, call, self.policy)
        record = facts.changes.calls.get(call.id)
        if record is not None and (isinstance(decision, Send) or record.standing):
            twins.append(record)
        return decision, record, call.action

    def settle(self, record, action, outcome):
        seen = observe(action, outcome)
        report = Report(sender=record.id, outcome=outcome, attempts=1, seen=seen)
        return settle(self._facts(), record, report, self.policy)

    @property
    def flagged(self):
        """The places of the calls that were warned about or did not reach their tool."""
        return [n for n, answer in enumerate(self.answers) if answer.loop or not answer.attempts]

    @property
    def stopped(self):
        return [n for n, answer in enumerate(self.answers) if not answer.attempts]

    def _facts(self):
        return Facts(self.now, self.run, self.history, self.usage, Changes())
