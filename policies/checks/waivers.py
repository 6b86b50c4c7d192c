"""Which holds people have lifted: by approving the call itself, or by a grant."""

from collections.abc import Iterable

from policies.checks.verdicts import Candidate, Hold
from policies.preparation.likeness import guess_amounts
from policies.state.escalations import votes_lacking
from policies.state.facts import Facts
from policies.state.grants import Grant, Vote
from policies.values.money import add


def is_waived(hold: Hold, call: Candidate) -> bool:
    """Its approvers may have changed since, so the votes are counted again."""
    record = call.record
    if hold.code in record.granted:
        return hold.grantable
    is_anyones = hold.approvers is None and call.tool.approvers is None
    return hold.code in record.waived and (is_anyones or _suffice(record.votes, hold, call))


def use_a_grant(facts: Facts, call: Candidate, holds: list[Hold]) -> bool:
    """One grant must lift them all, or a person is shown them all."""
    for grant in sorted(facts.grants, key=lambda grant: (grant.expires_at, grant.id)):
        lifts = all(
            hold.grantable and hold.code in grant.holds and _suffice(grant.votes, hold, call)
            for hold in holds
        )
        if lifts and _covers(grant, facts, call):
            record = call.record
            record.granted, record.grant_id = tuple(hold.code for hold in holds), grant.id
            grant.used_calls += 1
            grant.used_amount = add(grant.used_amount, record.money.whole if record.money else 0)
            facts.changes.grants[grant.id] = grant
            return True
    return False


def _suffice(votes: Iterable[Vote], hold: Hold, call: Candidate) -> bool:
    record = call.record
    parties = {name.casefold() for name in (record.agent, *record.aliases)}
    others = (vote for vote in votes if parties.isdisjoint(vote.names))
    return not votes_lacking(hold.need(call.tool), others)


def _covers(grant: Grant, facts: Facts, call: Candidate) -> bool:
    record, terms, money = call.record, grant.terms, call.record.money
    approved = (grant.on_behalf_of, grant.tool_digest, grant.tier, grant.currency)
    if approved != (record.on_behalf_of, record.tool_digest, record.tier, record.currency):
        return False
    if grant.expires_at <= facts.now or grant.used_calls == terms.max_calls:
        return False
    if money is not None:
        most, asked = grant.amount, money.whole
        if terms.max_amount is not None:
            most, asked = money.bound(terms.max_amount), add(grant.used_amount, asked)
        if most is None or asked > most:
            return False
    arguments = call.meaning.scope.variables["args"]
    guessed, bounds = guess_amounts(call.tool, arguments), grant.guessed_amounts
    if guessed.keys() != bounds.keys() or any(guessed[at] > bounds[at] for at in guessed):
        return False
    if terms.when is None:
        return True
    # No rule may watch these arguments, so another spelling of one has not been refused.
    names = {name.partition("[")[0].strip().casefold() for name in arguments}
    is_plain = len(names) == len(arguments)
    return is_plain and call.meaning.scope.test(terms.when, facts.run.as_variable) is True
