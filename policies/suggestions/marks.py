"""Tools to mark `polling` or `repeatable`, from calls that were made again.

Runs that looped count here, since a missing mark is what makes honest repeats look like a loop.
Repeating is no evidence by itself: history must show that it led somewhere.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Literal

from policies.checks.duplicates import guards_twins
from policies.config.effects import Effect
from policies.config.loop_rules import WINDOW
from policies.config.policy import Policy
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.state.calls import CallRecord
from policies.state.escalations import EscalationState
from policies.suggestions.evidence import Impact, Suggestion, counted, distribution
from policies.suggestions.past import PastRun, is_in_a_loop
from policies.values.findings import Severity

_FEWEST = 3


class _Waits:
    """A read's stretches of one answer that drew a loop warning."""

    def __init__(self, tool: Tool, policy: Policy) -> None:
        self._tool, self._longest = tool, policy.loop_rules(tool).max_poll_seconds
        self._warned = self._refused = self._stopped = 0
        # The calls of each wait whose answer then changed by itself, and in time.
        self._ended: list[int] = []

    def add(self, past: PastRun, twins: list[CallRecord]) -> None:
        for wait, news in _waits(twins):
            if not any(map(_was_warned, wait)):
                continue
            self._warned += 1
            self._refused += news is None and wait[-1].stopped_by == "loops"
            if news is None or news.created_at - wait[0].created_at > self._longest:
                continue
            if _changed_by_itself(past, wait, news):
                self._ended.append(len(wait))
                self._stopped += sum(map(is_in_a_loop, (*wait, news)))

    def suggest(self) -> Iterator[Suggestion | str]:
        ended = len(self._ended)
        if ended >= _FEWEST and 2 * ended >= self._warned:
            why = (
                f"{ended:,} of {self._warned:,} waits that looked like loops ended in a new answer."
                f" It would have spared their warnings, and {counted(self._stopped, 'stop')}."
            )
            yield _mark(self._tool, "polling", self._ended, "calls in a wait", self._stopped, why)
        elif self._refused >= _FEWEST:
            yield (
                f"Asking {self._tool.name} again was stopped as a loop {self._refused:,} times. "
                "Nothing shows that its answer would have changed. If it would, mark it polling."
            )


class _Repeats:
    """A mutation's calls that were equal to an earlier one."""

    def __init__(self, tool: Tool) -> None:
        self._tool = tool
        self._stopped = self._approved = self._denied = self._ran = self._new = 0
        self._sizes: list[int] = []

    def add(self, _past: PastRun, twins: list[CallRecord]) -> None:
        self._sizes.append(len(twins))
        for call in twins[1:]:
            if _was_taken_for_a_duplicate(call):
                self._stopped += 1
                self._approved += call.was(EscalationState.APPROVED)
                self._denied += call.was(EscalationState.DENIED)
            # A second thing that is made or added has a new answer too, and must be prevented.
            if call.succeeded and self._tool.effect is Effect.OTHER:
                self._ran += 1
                self._new += _brought_news(call)

    def suggest(self) -> Iterator[Suggestion | str]:
        """Its repeats are often stopped, and those that did run were wanted."""
        if self._stopped < _FEWEST or self._denied:
            return
        tool, ran, new = self._tool, self._ran, self._new
        what = f"{self._stopped:,} calls to {tool.name} were answered or held as duplicates."
        if self._approved < _FEWEST and (new < _FEWEST or 10 * new < 9 * ran):
            yield f"{what} Nothing shows that they were meant. If they were, mark it repeatable."
            return
        why = f"{what} With the mark, none would be."
        why += f" People approved {self._approved:,} and denied none." if self._approved else ""
        why += f" Of {ran:,} repeats that ran, {new:,} had a new answer." if ran else ""
        yield _mark(tool, "repeatable", self._sizes, "equal calls in a run", self._stopped, why)


class Marks:
    def __init__(self, policy: Policy, tools: Mapping[str, Tool]) -> None:
        self._policy, self._tools = policy, tools
        self._by_tool: dict[str, _Waits | _Repeats | None] = {}

    def add(self, past: PastRun) -> None:
        by_fingerprint = defaultdict(list)
        for call in past.calls:
            by_fingerprint[call.fingerprint, call.on_behalf_of].append(call)
        for twins in by_fingerprint.values():
            if len(twins) > 1 and (tool := self._tools.get(twins[0].tool)):
                if tool.name not in self._by_tool:
                    self._by_tool[tool.name] = _evidence_for(tool, self._policy)
                if evidence := self._by_tool[tool.name]:
                    evidence.add(past, twins)

    def suggest(self) -> Iterator[Suggestion | str]:
        for _, evidence in sorted(self._by_tool.items()):
            yield from evidence.suggest() if evidence else ()


def _evidence_for(tool: Tool, policy: Policy) -> _Waits | _Repeats | None:
    """A message, a payment or an admin's step is never marked, nor a tool against its owner."""
    if not tool.writes:
        return None if tool.polling else _Waits(tool, policy)
    unset = tool.repeatable is None and tool.overrides.dedupe is None and not tool.repeats()
    guarded = guards_twins(tool, policy.tier_rules(tool, "default"))
    return _Repeats(tool) if unset and guarded and tool.tier is Tier.MUTATION else None


def _waits(calls: list[CallRecord]) -> Iterator[tuple[list[CallRecord], CallRecord | None]]:
    """Each stretch of one answer, with the call that brought a new one."""
    wait: list[CallRecord] = []
    for call in calls:
        if _brought_news(call):
            yield wait, call
            wait = []
        # Asking a tool that fails is not polling it.
        if call.succeeded or call.stopped_by == "loops":
            wait.append(call)
    yield wait, None


def _changed_by_itself(past: PastRun, wait: list[CallRecord], news: CallRecord) -> bool:
    """A write may have changed it. And an old answer looks new once the loop rules have
    forgotten it: after a person's decision, a host's report of progress, or many other calls."""
    last = max((call.index for call in wait if call.succeeded), default=wait[0].index)
    since = [call for call in past.calls if last < call.index <= news.index]
    return len(since) <= WINDOW and not any(
        (call.writes and call.sending)
        or call.escalation
        or (call.reported and call.reported.progress)
        for call in since
    )


def _mark(
    tool: Tool,
    kind: Literal["polling", "repeatable"],
    sizes: list[int],
    measure: str,
    stopped: int,
    why: str,
) -> Suggestion:
    return Suggestion(
        kind=kind,
        tool=tool.name,
        path=(kind,),
        current=False,
        suggested=True,
        with_current=Impact(stopped),
        with_suggested=Impact(0),
        distribution=distribution(sorted(map(Decimal, sizes))),
        measure=measure,
        why=why,
    )


def _brought_news(call: CallRecord) -> bool:
    return call.succeeded and call.verdict is not None and call.verdict.progress


def _was_warned(call: CallRecord) -> bool:
    return call.loop is not None and call.loop.severity is not Severity.LOW


def _was_taken_for_a_duplicate(call: CallRecord) -> bool:
    """A resend that the gateway itself invited has no such finding."""
    return call.loop is not None and call.loop.signal == "duplicate"
