"""Budgets, and limits for a run, from what sound runs needed.

Each is suggested where it is set now: in a profile, a tier or a tool. Its evidence is the runs
that it binds, so one profile's habits move no limit that another profile has set for itself.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from math import ceil
from typing import Any, NamedTuple

from msgspec.structs import replace

from policies.checks.limits import calls_made, scope_of
from policies.config.policy import Policy
from policies.config.tiers import WRITES
from policies.config.tools import Tool
from policies.state.calls import CallRecord
from policies.suggestions.evidence import (
    ENOUGH,
    Impact,
    Suggestion,
    counted,
    distribution,
    percentile,
    round_up,
)
from policies.suggestions.past import PastRun, was_refused_by

_FEWEST_RUNS = 3
_CALLS, _SECONDS = "max_calls_per_run", "max_seconds_per_run"
# What each key counts, the least that is suggested for it, and the most.
_KEYS = {
    "max_calls": ("calls", Decimal(20), 10**15),
    "max_seconds": ("seconds", Decimal(600), 10**8),
    "max_tokens": ("tokens", Decimal(1000), 10**15),
    "max_cost_usd": ("USD", Decimal("0.1"), 10**15),
    _CALLS: ("calls", Decimal(5), 10**15),
    _SECONDS: ("seconds", Decimal(60), 10**8),
}


class _Setting(NamedTuple):
    tool: str | None
    path: tuple[str, ...]
    current: Decimal | None
    # It bounds writes or money, so it is loosened only for a run that it has stopped.
    guards: bool


def suggest_limits(
    runs: list[PastRun], policy: Policy, tools: Mapping[str, Tool]
) -> Iterator[Suggestion | str]:
    """`runs` are explicit and sound. A text says why there is no suggestion."""
    needs: dict[_Setting, list[Decimal]] = defaultdict(list)
    cut_short: dict[_Setting, int] = defaultdict(int)
    for past in runs:
        was_cut_short = past.was_cut_short
        for setting, need in (_budgets(past, policy) | _limits(past, policy, tools)).items():
            needs[setting].append(need)
            cut_short[setting] += was_cut_short
    thin = []
    for setting in sorted(needs, key=lambda each: (each.tool or "", each.path)):
        if found := _suggest(setting, sorted(needs[setting]), cut_short[setting]):
            yield found
        elif (count := len(needs[setting])) < ENOUGH:
            name = ".".join(filter(None, (setting.tool, *setting.path)))
            thin.append(f"{name} ({counted(count, 'run')})")
    if thin:
        yield f"Too little history, with under {ENOUGH} runs, to change {', '.join(thin)}."


def headroom(runs: int) -> Decimal:
    """The fewer the runs, the further the next may lie beyond them all.

    With a long tail (Pareto, of index 1.5), a new run passes k times the largest of n about once
    in (n + 1) * k ** 1.5. This is the k that makes it once in a hundred, and at least 2.
    """
    return Decimal(f"{max((100 / (runs + 1)) ** (1 / 1.5), 2):.1f}")


def _suggest(setting: _Setting, needs: list[Decimal], cut_short: int) -> Suggestion | None:
    key, current, count = setting.path[-1], setting.current, len(needs)
    (unit, least, most), usual = _KEYS[key], percentile(needs, 99)
    value = min(max(round_up(usual * headroom(count)), least), Decimal(most))
    value = value if unit == "USD" else Decimal(ceil(value))
    if count < _FEWEST_RUNS or value == current:
        return None
    if current is None or value < current:
        # What a run that was cut short needed is unknown, in every respect.
        if count < ENOUGH or cut_short * 100 > count:
            return None
    elif current == 0 or (setting.guards and (count < ENOUGH or usual <= current)):
        # A limit of nothing is a ban, and no guess at a size.
        return None

    now, then = (sum(at is not None and need > at for need in needs) for at in (current, value))
    why = f"It would have stopped {then:,} of {counted(count, 'run')}"
    why += ". There is no limit today." if current is None else f", and today's value {now:,}."
    if cut_short:
        why += f" A budget or a limit cut {cut_short:,} short, which may have needed more."
    if count < ENOUGH:
        why += " That is too little history to be sure, so it leaves much room."
    return Suggestion(
        kind="limit" if key in (_CALLS, _SECONDS) else "budget",
        tool=setting.tool,
        path=setting.path,
        current=current,
        suggested=value,
        with_current=Impact(now),
        with_suggested=Impact(then),
        distribution=distribution(needs, value),
        measure=f"{unit} in a run",
        why=why,
    )


def _budgets(past: PastRun, policy: Policy) -> dict[_Setting, Decimal]:
    run, name = past.run, _profile_name(past.run.profile, policy)
    needs = {
        # A call that did not fit was never counted.
        "max_calls": run.counted + _ends_refused(past.calls, "budget"),
        "max_seconds": run.seconds,
        "max_tokens": run.tokens,
        "max_cost_usd": run.cost_usd + run.wanted_usd,
    }
    return {
        _Setting(
            None,
            ("profiles", name, key),
            _exact(getattr(policy.profiles[name], key)),
            guards=key in ("max_tokens", "max_cost_usd"),
        ): Decimal(str(need))
        for key, need in needs.items()
        # A host's own budget replaces the profile's.
        if need and getattr(run.budget, key) is None
    }


def _limits(past: PastRun, policy: Policy, tools: Mapping[str, Tool]) -> dict[_Setting, Decimal]:
    run, kinds = past.run, defaultdict(list)
    for call in past.calls:
        if call.tier is not None and call.tool in tools:
            kinds[call.tool, call.tier, call.profile or run.profile].append(call)
    needs: dict[_Setting, Decimal] = {}
    for (name, tier, profile), calls in kinds.items():
        tool = replace(tools[name], tier=tier)
        scope = scope_of(tool, _CALLS)
        bound = [call for call in calls if not (call.repeatable and scope == tier)]
        places = [call.place + 1 for call in bound if call.place is not None]
        if _ends_refused(bound, "limits"):
            places.append(calls_made(run, scope) + 1)
        seconds = run.scope_seconds.get(scope_of(tool, _SECONDS), 0)
        for key, need in ((_CALLS, max(places, default=0)), (_SECONDS, seconds)):
            if need and (setting := _setting(key, tool, profile, policy)).current is not None:
                needs[setting] = max(needs.get(setting, Decimal(0)), Decimal(str(need)))
    return needs


def _setting(key: str, tool: Tool, profile: str, policy: Policy) -> _Setting:
    current = _exact(getattr(policy.tier_rules(tool, profile), key))
    if scope_of(tool, key) != tool.tier:
        return _Setting(tool.name, ("policy", key), current, tool.tier in WRITES)
    path: tuple[str, ...] = ("tiers", tool.tier.value, key)
    if getattr(policy.profile(profile).tiers.get(tool.tier), key, None) is not None:
        path = ("profiles", _profile_name(profile, policy), *path)
    return _Setting(None, path, current, tool.tier in WRITES)


def _ends_refused(calls: list[CallRecord], check: str) -> bool:
    """A run that was extended and went on has made that call since."""
    return bool(calls) and was_refused_by(calls[-1], check)


def _profile_name(name: str, policy: Policy) -> str:
    return name if name in policy.profiles else "default"


def _exact(number: Any) -> Decimal | None:
    return None if number is None else Decimal(f"{Decimal(str(number)).normalize():f}")
