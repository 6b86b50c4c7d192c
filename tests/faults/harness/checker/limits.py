"""No limit or spend cap was passed by the calls that took effect."""

from collections import Counter, defaultdict

from tests.faults.harness.checker.evidence import Violation
from tests.faults.harness.rules import CALL_LIMITS, CAPPED_PROJECT, PER_CHARGE, SPEND_CAPS, TOOLS

_DAY = 86400
_RULE = "no limit is passed"


def no_limit_was_passed(evidence):
    used, admissions = Counter(), defaultdict(list)
    for origin, (effect, *_) in evidence.effects_from.items():
        if (call := evidence.call_from.get(origin)) is None:
            continue
        write, lifted = evidence.requests[origin].write, evidence.approved_holds(call)
        paid = write.amount if effect.amount is None else effect.amount
        for name, scope, limit, amount in _charges(evidence, call, lifted, paid):
            used[name, scope, limit] += amount
        # A repeat that a person approved is not the agent's pace.
        if "loop" not in lifted:
            limit = CALL_LIMITS[write.profile]["max_calls_per_minute"]
            admissions[write.agent, TOOLS[write.tool].tier, limit].append(call.created_at)

    for (name, scope, limit), total in used.items():
        if total > limit:
            yield Violation(_RULE, f"{name} is {limit}, and {scope} had {total}")
    for (*scope, limit), times in admissions.items():
        times.sort()
        if any(last - first < 60 for first, last in zip(times, times[limit:], strict=False)):
            yield Violation(_RULE, f"max_calls_per_minute is {limit}, and {scope} had more")


def _charges(evidence, call, lifted, paid):
    request = evidence.requests[call.origin]
    write, day = request.write, int(call.charged_at // _DAY)
    tier, limits = TOOLS[write.tool].tier, CALL_LIMITS[write.profile]

    def of(table, name, amount, *scope):
        return name, (write.agent, *scope), table[name], amount

    if request.run is not None and f"limit:{tier}" not in lifted:
        yield of(limits, "max_calls_per_run", 1, tier, request.run)
    yield of(limits, "max_calls_per_day", 1, tier, day)
    if tier == "financial":
        yield of(SPEND_CAPS, "max_per_call", paid, call.id)
        # An implicit run's cap is for any hour, and no agent here lives that long.
        yield of(SPEND_CAPS, "max_per_run", paid, write.tool, request.run)
        yield of(SPEND_CAPS, "max_per_day", paid, write.tool, day)
    for name, used in (("max_calls", 1), ("max_amount", paid)) if write.charge else ():
        yield f"A charge's {name}", write.charge, PER_CHARGE[name], used
    if write.project == CAPPED_PROJECT and "loop" not in lifted:
        scope = (write.project, int(call.created_at // _DAY))
        yield "project.max_calls_per_day", scope, evidence.records.project_cap, 1
