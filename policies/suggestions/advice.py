"""All that a project's history suggests, and the patches that would set it."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from msgspec import Struct

from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.suggestions.amounts import suggest_amounts
from policies.suggestions.evidence import ENOUGH, Suggestion, counted
from policies.suggestions.limits import suggest_limits
from policies.suggestions.marks import suggest_marks
from policies.suggestions.past import Past
from policies.values.documents import merge_patch


class Basis(Struct, frozen=True, kw_only=True):
    """What was read."""

    calls: int
    # Those that budgets and limits go by, and how many of them a budget or a limit cut short.
    runs: int
    runs_cut_short: int
    # They looped, or were killed.
    runs_left_out: int
    implicit_runs: int
    # There was more, and only the newest was read.
    sampled: bool


class Advice(Struct, frozen=True, kw_only=True):
    basis: Basis
    suggestions: list[Suggestion]
    # What was read, and why something is not suggested.
    notes: list[str]
    # A merge patch of policy, and one for each tool's definition.
    patch: dict[str, Any]
    tools: dict[str, dict[str, Any]]


def advise(past: Past, policy: Policy, tools: Mapping[str, Tool]) -> Advice:
    explicit = [each for each in past.runs if not each.run.implicit]
    sound = [each for each in explicit if not each.went_wrong]
    basis = Basis(
        calls=sum(len(each.calls) for each in past.runs),
        runs=len(sound),
        runs_cut_short=sum(each.was_cut_short for each in sound),
        runs_left_out=len(explicit) - len(sound),
        implicit_runs=len(past.runs) - len(explicit),
        sampled=past.sampled,
    )
    found = [
        *suggest_limits(sound, policy, tools),
        *suggest_amounts(past.runs, policy, tools),
        *suggest_marks(past.runs, policy, tools),
    ]
    suggestions = [each for each in found if isinstance(each, Suggestion)]
    names = sorted({each.tool for each in suggestions if each.tool})
    return Advice(
        basis=basis,
        suggestions=suggestions,
        notes=[*_about(basis), *(each for each in found if isinstance(each, str))],
        patch=_patch(suggestions, None),
        tools={name: _patch(suggestions, name) for name in names},
    )


def _about(basis: Basis) -> Iterable[str]:
    runs = basis.runs + basis.runs_left_out + basis.implicit_runs
    yield f"This rests on {counted(basis.calls, 'call')} in {counted(runs, 'run')}."
    if basis.sampled:
        yield "That is a sample: the period has more, and only the newest were read."
    if basis.runs_left_out:
        yield f"Left out: {counted(basis.runs_left_out, 'run')} that looped or that someone killed."
    if basis.runs_cut_short:
        yield (
            f"A budget or a limit cut {counted(basis.runs_cut_short, 'run')} short. No limit is "
            "lowered where over 1% were. Shadow mode would show what they need."
        )
    if basis.implicit_runs:
        yield "Implicit runs have no budgets, so they count only towards amounts and marks."
    if basis.runs < ENOUGH:
        yield (
            f"There is too little history to tighten a budget or a limit: "
            f"{counted(basis.runs, 'sound run')}, and it takes {ENOUGH}."
        )


def _patch(suggestions: list[Suggestion], tool: str | None) -> dict[str, Any]:
    patch: dict[str, Any] = {}
    for each in suggestions:
        if each.tool == tool:
            value: Any = each.suggested
            patch = merge_patch(patch, reduce(lambda v, key: {key: v}, reversed(each.path), value))
    return patch
