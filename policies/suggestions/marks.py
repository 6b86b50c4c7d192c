"""Tools to mark `polling` or `repeatable`, from calls that were made again.

Runs that looped count here, since a missing mark is what makes honest repeats look like a loop.
Repeating is no evidence by itself: history must show that it led somewhere.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Literal, NamedTuple

from policies.checks.duplicates import guards_twins
from policies.config.effects import Effect
from policies.config.policy import Policy
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.state.calls import CallRecord
from policies.state.escalations import EscalationState
from policies.suggestions.evidence import Impact, Suggestion, counted, distribution
from policies.suggestions.past import PastRun, is_in_a_loop
from policies.values.findings import Severity

_FEWEST = 3


class _Twins(NamedTuple):
    """The calls of one run that have one fingerprint, in order."""

    past: PastRun
    calls: list[CallRecord]


def suggest_marks(
    runs: list[PastRun], policy: Policy, tools: Mapping[str, Tool]
) -> Iterator[Suggestion | str]:
    repeated: dict[str, list[_Twins]] = defaultdict(list)
    for past in runs:
        by_fingerprint = defaultdict(list)
        for call in past.calls:
            by_fingerprint[call.fingerprint, call.on_behalf_of].append(call)
        for calls in by_fingerprint.values():
            if len(calls) > 1:
                repeated[calls[0].tool].append(_Twins(past, calls))
    for name in sorted(repeated.keys() & tools.keys()):
        tool = tools[name]
        if not tool.writes and not tool.polling:
            yield from _polling(tool, repeated[name], policy)
        elif _may_be_repeatable(tool, policy):
            yield from _repeatable(tool, repeated[name])


def _polling(tool: Tool, repeated: list[_Twins], policy: Policy) -> Iterator[Suggestion]:
    """It was warned of a loop, and then the answer changed by itself, and in time."""
    longest = policy.loop_rules(tool).max_poll_seconds
    warned, ended = 0, []
    for past, calls in repeated:
        for wait, news in _waits(calls):
            if not any(map(_was_warned, wait)):
                continue
            warned += 1
            in_time = news is not None and news.created_at - wait[0].created_at <= longest
            if news is not None and in_time and not _wrote_between(past, wait[-1], news):
                ended.append(wait)
    if len(ended) >= _FEWEST and 2 * len(ended) >= warned:
        stopped = sum(is_in_a_loop(call) for wait in ended for call in wait)
        why = (
            f"{len(ended):,} of {warned:,} waits that looked like loops ended in a new answer. "
            f"In those, it would have spared the warnings, and {counted(stopped, 'stop')}."
        )
        yield _mark(tool, "polling", [len(wait) for wait in ended], "calls in a wait", stopped, why)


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


def _wrote_between(past: PastRun, first: CallRecord, last: CallRecord) -> bool:
    start = first.index - past.calls[0].index
    between = past.calls[start : start + last.index - first.index]
    return any(call.writes and call.sending for call in between)


def _may_be_repeatable(tool: Tool, policy: Policy) -> bool:
    """Never a message, a payment or an admin's step, nor against its owner's word."""
    unset = tool.repeatable is None and tool.overrides.dedupe is None and not tool.repeats()
    guarded = guards_twins(tool, policy.tier_rules(tool, "default"))
    return unset and guarded and tool.tier is Tier.MUTATION


def _repeatable(tool: Tool, repeated: list[_Twins]) -> Iterator[Suggestion | str]:
    """Its repeats are stopped in several runs, and those that did run were wanted."""
    repeats = [(past.run.id, call) for past, calls in repeated for call in calls[1:]]
    stopped = [(run_id, call) for run_id, call in repeats if _was_taken_for_a_duplicate(call)]
    if len(stopped) < _FEWEST or any(call.was(EscalationState.DENIED) for _, call in stopped):
        return
    approved = sum(call.was(EscalationState.APPROVED) for _, call in stopped)
    # A second thing that is made or added has a new answer too, and is what must be prevented.
    ran = [call for _, call in repeats if call.succeeded and tool.effect is Effect.OTHER]
    new = sum(map(_brought_news, ran))
    runs = counted(len({run_id for run_id, _ in stopped}), "run")
    what = f"{len(stopped):,} calls to {tool.name} were answered as duplicates or held, in {runs}."
    if approved < _FEWEST and (new < _FEWEST or 10 * new < 9 * len(ran)):
        yield f"{what} Nothing shows that they were meant. If they were, mark it repeatable."
        return
    why = f"{what} It would have sent them. People approved {approved:,} and denied none."
    why += f" Of {len(ran):,} repeats that ran, {new:,} had a new answer." if ran else ""
    sizes = [len(calls) for _, calls in repeated]
    yield _mark(tool, "repeatable", sizes, "equal calls in a run", len(stopped), why)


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
    return call.verdict is not None and call.verdict.progress


def _was_warned(call: CallRecord) -> bool:
    return call.loop is not None and call.loop.severity is not Severity.LOW


def _was_taken_for_a_duplicate(call: CallRecord) -> bool:
    """A resend that the gateway itself invited has no such finding."""
    return call.loop is not None and call.loop.signal == "duplicate"
