"""Whether a new call would carry on a loop. `policies.loops` has the detector."""

from functools import partial

from policies.checks.verdicts import ALLOW, LOOP_HOLD, Allow, Candidate, Hold, Refuse, Verdict
from policies.config.policy import Policy
from policies.loops import ladder
from policies.loops.actions import Action
from policies.loops.steps import Setting
from policies.state.facts import Facts
from policies.state.stops import StopKind
from policies.values.findings import Severity


def loops(facts: Facts, call: Candidate) -> Verdict:
    history, action = facts.history_of(call.record), call.action
    if action is None:
        return ALLOW
    if (loop := ladder.find_stop(history, action, setting_of(facts, action, call.policy))) is None:
        return ALLOW
    if ladder.is_way_out(history, action):
        return Allow(then=partial(setattr, history, "grace", False))
    reason = f"The agent is in a loop. {ladder.describe(loop)}"
    if loop.severity is Severity.CRITICAL:
        return Hold(LOOP_HOLD, reason, stop=StopKind.LOOP, loop=loop, in_shadow=ALLOW)

    def count() -> None:
        ladder.note_refusal(history, action)
        facts.count_stop()

    # Refusing a command or work on a screen is enough, and the budget bounds the rest.
    looks = action.sees_a_screen or any(step.screen for step in history.steps[-1:])
    may_page = not (facts.run.implicit or action.repeatable or looks)
    escalated = may_page and history.refusals + 1 >= ladder.MAX_REFUSALS
    refusal = ladder.refuse(loop, escalated=escalated)
    if escalated:
        reason += f" It went on after {ladder.MAX_REFUSALS - 1} refusals."
        return Hold(
            LOOP_HOLD, reason, refusal, stop=StopKind.LOOP, loop=loop, then=count, in_shadow=ALLOW
        )
    # Ending a coding agent's turn would keep the reason from its model.
    refusal.terminate = call.record.hook is None
    return Refuse(refusal, reason, stop=StopKind.LOOP, loop=loop, then=count, in_shadow=ALLOW)


def setting_of(facts: Facts, action: Action, policy: Policy) -> Setting:
    run = facts.run
    members = (run.agent, *run.agents) if run.agents else ()
    return Setting(policy.loop_rules(action.source), facts.now, run.implicit, members)
