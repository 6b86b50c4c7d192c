"""What is done about a loop.

| Severity | When                                      | Answer                            |
| low      | A repeat, with a new result               | Runs, and is recorded             |
| moderate | A signal is close to firing               | Runs, with a warning              |
| high     | It fires, after that warning              | Refused; the third time, a person |
| critical | It fires, with effects or a cost at stake | Held for a person                 |
"""

from itertools import groupby

from policies.config.coding_tools import kind_of
from policies.config.tiers import WRITES, Tier
from policies.loops.actions import Action
from policies.loops.history import History
from policies.loops.patience import is_patient
from policies.loops.signals import SIGNALS, Signal, detect
from policies.loops.steps import News, Setting, Step
from policies.values.envelope import Envelope, Status, answer
from policies.values.findings import Kind, Loop, LoopStep, Severity

MAX_REFUSALS = 3
_RISKY = frozenset({Tier.COMMUNICATION, Tier.FINANCIAL, Tier.ADMIN})

_WHAT = {
    "overlong_poll": "polled for too long with no change",
    "repeat": "got the same answer each time",
    "spread_repeat": "got the same answer each time",
    "cycle": "only went over old ground",
    "error_streak": "all failed",
    "same_error": "all failed with one error",
    "burst": "came in a rush after a failure, and brought nothing",
    "rewording": "said the same to one recipient in other words",
    "drift": "changed their arguments, and brought nothing new",
    "stall": "brought nothing new",
    "expense": "used time and money, and brought nothing new",
    "duplicate": "repeated a write that had succeeded",
}
_INSTEAD = {
    Kind.REPEAT: "Use the answer that you already have. If you are waiting for it to change, "
    "tell the user, rather than asking again at once.",
    Kind.CYCLE: "Another round will end the same way. Change the input, use another tool, or tell "
    "the user where you are stuck.",
    Kind.DRIFT: "Small changes to the arguments are not helping. Take the answer as it is, use "
    "another tool, or ask the user.",
    Kind.ERROR_STREAK: "Read the error and remove its cause, use another tool, or tell the user "
    "what fails.",
    Kind.SIDE_EFFECT_REPEAT: "It has already taken effect. Do not send it again in any wording; "
    "go on with the next step.",
}


def find_stop(history: History, action: Action, setting: Setting) -> Loop | None:
    """The high or critical loop that this call would carry on."""
    found = detect(history, action, setting)
    if found is None or is_patient(history, action, setting):
        return None
    signal, steps = found
    # A coding agent's edits that go round leave its files as they were.
    at_stake = [
        s for s in steps if not (action.hooked and kind_of(s.tool) and s.tier not in _RISKY)
    ]
    critical = (
        action.tier in _RISKY
        or any(s.tier in _RISKY or (s.tier is Tier.MUTATION and not s.failed) for s in at_stake)
        or history.cost_usd > setting.rules.critical_cost_usd
    )
    return _loop(Severity.CRITICAL if critical else Severity.HIGH, signal, steps)


def note_refusal(history: History, action: Action) -> None:
    history.refusals += 1
    history.grace, history.refused_call = True, action.call


def is_way_out(history: History, action: Action) -> bool:
    """After a refusal, one call that has not been tried may run."""
    untried = not history.memory.times_tried(action.call) and action.call != history.refused_call
    return history.grace and untried


def appraise(history: History, step: Step, action: Action, setting: Setting) -> Loop | None:
    """The low or moderate loop that a step just recorded is part of."""
    if step.news > News.WAIT and (found := detect(history, action, setting, slack=1)):
        step.warned = True
        return _loop(Severity.MODERATE, *found)
    same = [old for old in history.steps if old.call == step.call]
    if len(same) < 2:
        return None
    return Loop(Severity.LOW, Kind.REPEAT, _named(same[-4:]), "repeat")


def describe(loop: Loop) -> str:
    """For example: "Calls 3, 4 and 5 (search) got the same answer each time."."""
    tools = [tool for tool, _ in groupby(step.tool for step in loop.steps)]
    *others, last = (str(step.index) for step in loop.steps)
    numbers = f"Calls {', '.join(others)} and {last}" if others else f"Call {last}"
    return f"{numbers} ({', '.join(dict.fromkeys(tools))}) {_WHAT[loop.signal]}."


def warn(verdict: Envelope, loop: Loop) -> None:
    advice = f"Change your approach, or such calls will be refused. {_INSTEAD[loop.kind]}"
    verdict.message = " ".join(filter(None, (verdict.message, describe(loop))))
    # What the gateway said of this call's own effect or retry still holds, and comes first.
    verdict.next_action = " ".join(filter(None, (verdict.next_action, advice)))


def refuse(loop: Loop, *, escalated: bool) -> Envelope:
    then = "You may try one call that you have not made before."
    if escalated:
        then = "The run is paused until a person has looked at it. Make no more tool calls."
    return answer(
        Status.LOOP_DETECTED,
        f"Not sent: this call would carry on a loop. {describe(loop)}",
        f"{_INSTEAD[loop.kind]} {then}",
    )


def _loop(severity: Severity, signal: Signal, steps: list[Step]) -> Loop:
    kind = SIGNALS[signal]
    if all(step.tier in WRITES and not step.failed for step in steps):
        if len({step.target for step in steps}) == 1 and (
            kind is not Kind.DRIFT or steps[0].message
        ):
            kind = Kind.SIDE_EFFECT_REPEAT
        elif all(step.message for step in steps):
            kind = Kind.CYCLE
    elif kind is Kind.CYCLE and len({step.call for step in steps}) == 1:
        kind = Kind.REPEAT
    return Loop(severity, kind, _named(steps), signal.__name__)


def _named(steps: list[Step]) -> tuple[LoopStep, ...]:
    return tuple(LoopStep(step.index, step.tool) for step in steps)
