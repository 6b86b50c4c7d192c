"""The owners' rules. One that sets a tier has had its effect in preparation."""

from msgspec.structs import replace

from policies.checks.verdicts import ALLOW, Allow, Candidate, Hold, Refuse, Verdict
from policies.config.rules import OF_POLICY, Stop, Then
from policies.expressions.inputs import Failed
from policies.state.facts import Facts
from policies.state.stops import StopKind
from policies.values.envelope import Status, answer

RULE_HOLD = "rule:"
_ADVICE = (
    "Do not send it again, and do not reword or split it to get past this. If the task allows "
    "something that {name} does not cover, do that. Otherwise tell the user that {name} stopped it."
)


def rules(facts: Facts, call: Candidate) -> Verdict | list[Verdict]:
    if not call.tool.rules:
        return ALLOW
    verdicts: list[Verdict] = []
    for key, rule in call.tool.rules.items():
        if not (met := call.meaning.scope.test(rule.when, facts.run.as_variable)):
            continue
        name = key.removeprefix(OF_POLICY)
        if rule.then is not None:
            reason = f"The rule {name} {rule.then}s this call."
            if isinstance(met, Failed):
                reason = f"The rule {name} applies, as it could not be checked: {met}."
            verdict = stop_by(RULE_HOLD, key, rule, rule.then, reason, Status.FORBIDDEN)
            is_sure = isinstance(verdict, Hold) and met is True
            verdicts.append(replace(verdict, grantable=True) if is_sure else verdict)
        elif rule.mode == "shadow" and met is True and rule.tier is not call.tool.tier:
            reason = f"The rule {name} would have put this call in the {rule.tier} tier."
            verdicts.append(Allow(reason, rules=(name,), only_noted=True))
    return refusals_as_one(verdicts)


def stop_by(code: str, key: str, stop: Stop, then: Then, reason: str, status: Status) -> Verdict:
    """The verdict of a rule or a limit. `reason` must quote nothing that a lookup found."""
    name, only_noted = key.removeprefix(OF_POLICY), stop.mode == "shadow"
    reason = f"{reason} {stop.message}" if stop.message else reason
    kind = StopKind.RULE if code == RULE_HOLD else StopKind.LABEL_LIMIT
    if then == "refuse":
        refusal = answer(status, reason, stop.next_action or _ADVICE.format(name=name))
        return Refuse(refusal, stop=kind, scope=name, rules=(name,), only_noted=only_noted)
    return Hold(
        code + key,
        reason,
        # A rule that holds asks for a routine approval.
        stop=None if kind is StopKind.RULE else kind,
        scope=name,
        next_action=stop.next_action,
        approvers=stop.approvers,
        rules=(name,),
        only_noted=only_noted,
    )


def refusals_as_one(verdicts: list[Verdict]) -> list[Verdict]:
    """A refusal beats every hold, and the agent hears all of its causes at once."""
    refusals = [each for each in verdicts if isinstance(each, Refuse) and not each.only_noted]
    if not refusals:
        return verdicts
    message = " ".join(refusal.envelope.message or "" for refusal in refusals)
    advice = " ".join(dict.fromkeys(refusal.envelope.next_action or "" for refusal in refusals))
    names = tuple(dict.fromkeys(name for refusal in refusals for name in refusal.rules))
    envelope = replace(refusals[0].envelope, message=message, next_action=advice)
    noted = [each for each in verdicts if each.only_noted]
    return [*noted, replace(refusals[0], envelope=envelope, rules=names)]
