"""Who has really voted for what, and what must follow from it."""

from collections import Counter
from dataclasses import dataclass, field

from policies.access.principals import Principal, Role
from policies.state.grants import GrantTerms
from tests.model.promises import require
from tests.model.world import SPEND, TOOLS


def _token(sub, *groups, aliases=()):
    return Principal(sub=sub, roles=frozenset({Role.APPROVER}), groups=groups, aliases=aliases)


# Each token, and the person behind it. Agents act for ann, and fay has two tokens.
TOKENS = {
    "fay": ("fay", _token("fay", "finance")),
    "fay's other": ("fay", _token("00u1", "finance", aliases=("FAY",))),
    "gus": ("gus", _token("gus", "finance")),
    "ann": ("ann", _token("00u2", "finance", aliases=("ann",))),
    "outsider": ("outsider", _token("outsider", "sales")),
}
GRANTS = (GrantTerms(scope="run", seconds=900), GrantTerms(scope="agent", seconds=60, max_calls=1))


@dataclass
class Ballots:
    # By call id: (person, the terms of their grant) for each vote since the last edit.
    votes: dict = field(default_factory=dict)
    # By grant id: the approved request, the terms, and when it ends.
    grants: dict = field(default_factory=dict)
    uses: Counter = field(default_factory=Counter)

    def vote(self, call, request, person, terms, now, *, edited):
        earlier = [] if edited else self.votes.get(call.id, [])
        self.votes[call.id] = [*earlier, (person, terms)]
        if grant_id := call.escalation.grant_id:
            named = Counter(terms for _, terms in set(self.votes[call.id]) if terms)
            terms, voters = named.most_common(1)[0]
            needed = TOOLS[call.tool].approvers
            require(voters >= (needed.count if needed else 1), "a grant needs its votes", call.id)
            self.grants[grant_id] = (request, terms, now + terms.seconds)

    def revoke(self, grant_id, now):
        self.grants[grant_id] = (*self.grants[grant_id][:2], now)

    def check(self, call, request, now):
        """A call goes out for the first time."""
        if call.grant_id and not call.waived:
            approved, terms, ends_at = self.grants[call.grant_id]
            self.uses[call.grant_id] += 1
            holder = terms.scope
            same = ("tool", "person", holder)
            covered = all(getattr(approved, name) == getattr(request, name) for name in same)
            covered &= now < ends_at and (not call.amount or request.amount <= approved.amount)
            covered &= self.uses[call.grant_id] <= (terms.max_calls or 10**9)
            require(covered, "a grant covers only what it says", call.id)
        elif (needed := TOOLS[call.tool].approvers) and (
            call.escalation or request.amount > SPEND.approve_above
        ):
            people = {person for person, _ in self.votes.get(call.id, ())}
            people -= {"outsider", request.person}
            require(len(people) >= needed.count, "two votes are two people", call.id, people)
