"""The gateway's own steps, on the ledger in memory, with tools and people played by the caller."""

from collections.abc import Mapping
from typing import Any

from policies.access.principals import Principal, Role
from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.decisions.approvals import Approval, approving
from policies.decisions.reviews import Review, deny, reviewing
from policies.lifecycle import steps
from policies.preparation.drafts import Draft
from policies.replay.memory import MemoryLedger
from policies.state.calls import Call, CallState, Decision, Wait
from policies.state.hooks import Hook
from policies.values.envelope import Envelope, Status, answer

START = 1e9


class Rehearsal:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.ledger = policy, MemoryLedger(START)

    def prepare(
        self,
        call_id: str,
        caller: Principal,
        tool: Tool,
        arguments: dict[str, Any],
        lookups: Mapping[str, Any],
        hook: Hook | None = None,
    ) -> Call:
        assert caller.run is not None
        draft = Draft(call_id, caller, caller.run, tool, arguments, self.policy, hook=hook)
        for name, _, _ in draft.lookups():
            if name in lookups:
                draft.found(name, lookups[name])
            else:
                message = f"No result is given for its lookup {name}."
                draft.fail(answer(Status.UNAVAILABLE, message, None))
        return draft.finish()

    def admit(self, call: Call) -> Decision:
        return self.ledger.submit(steps.admitting(call, self.policy))

    def is_held(self, call: Call) -> bool:
        return call.id in self.ledger.calls and self.ledger.calls[call.id].state is CallState.HELD

    def decide(self, call: Call, *, approve: bool) -> Decision:
        """On a held call, by everyone who is needed."""
        record = self.ledger.calls[call.id]
        escalation = record.escalation
        assert escalation is not None
        groups = tuple(need.group for need in escalation.needs if need.group)
        while escalation.pending:
            name = f"approver {len(escalation.votes) + 1} of {escalation.id}"
            person = Principal(sub=name, roles=frozenset({Role.APPROVER}), groups=groups)
            review = Review(id=name, escalation_id=escalation.id, by=person, reason="no")
            vote = approving(record, review, Approval())
            self.ledger.submit(vote if approve else reviewing(record, review, deny))
        # Its agent is taken to hear the outcome, so that a later twin is a call of its own.
        run = self.ledger.runs[record.project, record.run_id]
        run.followed[call.id].hear(record.agent, call.id)
        claim = steps.claiming(record, call, self.policy, call.id)
        return self.ledger.submit(claim) or record.envelope()


def envelope_of(decision: Wait | Envelope) -> Envelope:
    return decision.envelope if isinstance(decision, Wait) else decision
