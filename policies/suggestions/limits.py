"""Budgets, and limits for a run, from what sound runs needed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from math import ceil

from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.suggestions.evidence import (
    ENOUGH,
    Impact,
    Suggestion,
    counted,
    distribution,
    percentile,
    round_up,
)
from policies.suggestions.needs import CALLS, SECONDS, Need, Setting, needs_of
from policies.suggestions.past import PastRun

_FEWEST_RUNS = 3
# What each key counts, the least that is suggested for it, and the most.
_KEYS = {
    "max_calls": ("calls", Decimal(20), 10**15),
    "max_seconds": ("seconds", Decimal(600), 10**8),
    "max_tokens": ("tokens", Decimal(1000), 10**15),
    "max_cost_usd": ("USD", Decimal("0.1"), 10**15),
    CALLS: ("calls", Decimal(20), 10**15),
    SECONDS: ("seconds", Decimal(60), 10**8),
}
_FEWEST_WRITES = Decimal(5)


class Limits:
    def __init__(self, policy: Policy, tools: Mapping[str, Tool]) -> None:
        self._policy, self._tools = policy, tools
        self._needs: dict[Setting, list[Need]] = defaultdict(list)
        self._cut_short: Counter[Setting] = Counter()

    def add(self, past: PastRun) -> None:
        if past.run.implicit or past.went_wrong:
            return
        needs = needs_of(past, self._policy, self._tools)
        self._cut_short.update(needs.keys() if past.was_cut_short else ())
        for setting, need in needs.items():
            self._needs[setting].append(need)

    def suggest(self) -> Iterator[Suggestion | str]:
        """A text says why there is no suggestion."""
        thin = []
        for setting in sorted(self._needs, key=lambda each: (each.tool or "", each.path)):
            needs = self._needs[setting]
            if found := _suggest(setting, needs, self._cut_short[setting]):
                yield found
            elif len(needs) < ENOUGH:
                name = ".".join(filter(None, (setting.tool, *setting.path)))
                thin.append(f"{name} ({counted(len(needs), 'run')})")
        # Otherwise the project as a whole has too little, which is said once.
        if thin and any(len(needs) >= ENOUGH for needs in self._needs.values()):
            yield f"Too little history, with under {ENOUGH} runs, for {', '.join(thin)}."


def _headroom(runs: int) -> Decimal:
    """The fewer the runs, the further the next may lie beyond them all.

    With a long tail (Pareto, of index 1.5), a new run passes k times the largest of n about once
    in (n + 1) * k ** 1.5. This is the k that makes it once in a hundred, and at least 2.
    """
    return Decimal(f"{max((100 / (runs + 1)) ** (1 / 1.5), 2):.1f}")


def _suggest(setting: Setting, needs: list[Need], cut_short: int) -> Suggestion | None:
    key, current, count = setting.path[-1], setting.current, len(needs)
    sizes = sorted(need.size for need in needs)
    unit, least, most = _KEYS[key]
    least = _FEWEST_WRITES if key == CALLS and setting.guards else least
    value = min(max(round_up(percentile(sizes, 99) * _headroom(count)), least), Decimal(most))
    value = value if unit == "USD" else Decimal(ceil(value))
    now, then = (sum(need.is_stopped_at(at) for need in needs) for at in (current, value))
    # A limit of nothing is a ban, and no guess at a size.
    if count < _FEWEST_RUNS or current in (value, 0):
        return None
    if current is None or value < current:
        # What a run that was cut short needed is unknown, in every respect.
        if count < ENOUGH or cut_short * 100 > count:
            return None
    elif setting.guards and (count < ENOUGH or now * 100 <= count):
        # A bound on writes or money is loosened only where it gets in the way.
        return None

    would = f"would have {'held' if setting.holds else 'stopped'}"
    why = f"It {would} {then:,} of {counted(count, 'run')}. "
    why += "There is no limit today." if current is None else f"Today's value {would} {now:,}."
    if cut_short:
        why += f" A budget or a limit cut {cut_short:,} short, which may have needed more."
    if count < ENOUGH:
        why += " That is too little history to be sure, so it leaves much room."
    return Suggestion(
        kind="limit" if key in (CALLS, SECONDS) else "budget",
        tool=setting.tool,
        path=setting.path,
        current=current,
        suggested=value,
        with_current=Impact(now),
        with_suggested=Impact(then),
        distribution=distribution(sizes, value),
        measure=f"{unit} in a run",
        why=why,
    )
