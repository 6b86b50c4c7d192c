"""Making and revoking grants. `checks.waivers` says what one covers."""

from decimal import Decimal

from policies.access.principals import Principal, Role
from policies.config.expressions import check_expressions, condition
from policies.state.books import Step
from policies.state.calls import CallRecord
from policies.state.escalations import Escalation, votes_lacking
from policies.state.facts import Facts
from policies.state.grants import Grant, GrantTerms
from policies.values.errors import Forbidden, Invalid


def check_terms(terms: GrantTerms, call: CallRecord, escalation: Escalation) -> None:
    if not escalation.grantable:
        raise Invalid(
            "grant: this call is held only for reasons that no grant lifts, such as a limit by "
            "label, a denial, a failed expression, a loop or a near twin"
        )
    if terms.max_amount is not None and not (
        call.money and call.money.bound(terms.max_amount) is not None
    ):
        raise Invalid("grant.max_amount: this call has no amount, or none in that currency")
    if terms.when is not None:
        check_expressions([condition("grant.when", terms.when)])


def make_if_agreed(
    facts: Facts, call: CallRecord, escalation: Escalation, guessed_amounts: dict[str, Decimal]
) -> None:
    """Only the votes that name the very same terms count towards a grant."""
    for terms in (vote.grant for vote in escalation.votes if vote.grant):
        votes = tuple(vote for vote in escalation.votes if vote.grant == terms)
        if any(votes_lacking(need, votes) for need in escalation.needs):
            continue
        grant = Grant(
            id=f"grant_{escalation.id.removeprefix('esc_')}",
            project=call.project,
            terms=terms,
            holds=escalation.grantable,
            votes=votes,
            created_at=facts.now,
            expires_at=facts.now + terms.seconds,
            escalation_id=escalation.id,
            agent=call.agent,
            run_id=call.run_id,
            on_behalf_of=call.on_behalf_of,
            tool=call.tool,
            tool_digest=call.tool_digest,
            tier=call.tier,
            amount=call.money.whole if call.money else None,
            currency=call.currency,
            guessed_amounts=guessed_amounts,
        )
        escalation.grant_id, facts.changes.grants[grant.id] = grant.id, grant
        facts.audit(votes[-1].by, "grant.created", grant.id, tool=call.tool, terms=terms)
        return


def revoking(grant: Grant, by: Principal) -> Step[None]:
    """Revoking only makes things safer, so it needs no group and no second person."""
    if Role.ADMIN not in by.roles and not by.may_rule_on(grant.tier, grant.tool):
        raise Forbidden(f"Your token's tiers and tools do not cover {grant.tool}")

    def revoke(facts: Facts) -> None:
        for live in facts.grants:
            if live.id == grant.id and live.expires_at > facts.now:
                live.expires_at, live.revoked_by = facts.now, by.sub
                facts.changes.grants[live.id] = live
                facts.audit(by.sub, "grant.revoked", live.id, tool=live.tool)

    return Step(
        project=grant.project,
        agent=grant.agent,
        run_id=grant.run_id,
        tool=grant.tool,
        decide=revoke,
    )
