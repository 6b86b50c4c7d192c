"""Where a policy would have stopped one run.

It is played in shadow mode, so one pass finds both the first loop and the first spent budget.
Limits across runs, which a lone run cannot show, are lifted.
"""

from collections.abc import Iterable

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from policies.replay.player import Player, Setup
from policies.replay.recordings import RecordedRun
from policies.state.calls import CallRecord
from policies.values.envelope import Status
from policies.values.findings import Kind, Severity

_ACROSS_RUNS = ("max_calls_per_minute", "max_calls_per_day")
_SPENT = (Status.BUDGET_EXCEEDED, Status.LIMIT_EXCEEDED)
_BY_MEANING = ("lookups", "near_twins", "same_subject", "rules", "spend", "label_limits")


class StoppedCall(Struct):
    index: int
    status: Status
    rules: tuple[str, ...]


class Stops(Struct):
    id: str | int
    loop_stop: int | None = None
    first_warning: int | None = None
    budget_stop: int | None = None
    kind: Kind | None = None
    severity: Severity | None = None
    duplicates: list[int] = []
    # Refused or held for what they mean: by a rule, a limit, their amount or an earlier call.
    stopped: list[StoppedCall] | UnsetType = UNSET


def find_stops(recorded: RecordedRun, setup: Setup) -> Stops:
    player = Player([recorded], _for_one_run(setup))
    (played,) = player.play()
    stops = _of_loops_and_budgets(recorded.id, player.records)
    stopped = []
    for index, (call, said) in enumerate(zip(recorded.calls, played, strict=True)):
        tool = setup.tools.get(call.tool)
        if said.check in _BY_MEANING or (said.check == "approval" and tool and tool.spend):
            stopped.append(StoppedCall(index, said.status, said.rules))
    stops.stopped = stopped or UNSET
    return stops


def _for_one_run(setup: Setup) -> Setup:
    policy, roomy, unset = (
        setup.policy,
        dict.fromkeys(_ACROSS_RUNS, 10**15),
        dict.fromkeys(_ACROSS_RUNS),
    )
    tiers = {t: replace(rules, require_key=False, **roomy) for t, rules in policy.tiers.items()}
    profiles = {
        name: replace(profile, tiers={t: replace(o, **unset) for t, o in profile.tiers.items()})
        for name, profile in policy.profiles.items()
    }
    policy = replace(policy, mode="shadow", tiers=tiers, profiles=profiles)
    return replace(setup, policy=policy, lifted=(*_ACROSS_RUNS, "require_key", "mode"))


def _of_loops_and_budgets(run_id: str | int, records: Iterable[CallRecord]) -> Stops:
    stops = Stops(run_id)
    for call in records:
        lifted = [stop.status for stop in call.shadow if stop.rule is None]
        if stops.budget_stop is None and any(status in _SPENT for status in lifted):
            stops.budget_stop = call.index
        if call.envelope().status is Status.DUPLICATE and Status.PENDING_APPROVAL not in lifted:
            stops.duplicates.append(call.index)
        loop = call.loop
        if loop is None or loop.severity is Severity.LOW or stops.loop_stop is not None:
            continue
        if loop.severity is not Severity.MODERATE:
            stops.loop_stop = call.index
        elif stops.first_warning is None:
            stops.first_warning = call.index
        stops.kind, stops.severity = loop.kind, loop.severity
    return stops
