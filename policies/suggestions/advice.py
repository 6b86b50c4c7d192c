"""All that a project's history suggests, and the patches that would set it."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from policies.config.policy import Policy
from policies.config.tools import Tool
from policies.suggestions.amounts import Amounts
from policies.suggestions.evidence import ENOUGH, Suggestion, counted
from policies.suggestions.limits import Limits
from policies.suggestions.marks import Marks
from policies.suggestions.past import PastRun
from policies.values.documents import merge_patch, to_document


class Basis(Struct, kw_only=True):
    """What was read."""

    calls: int = 0
    # Those that budgets and limits go by, and how many of them a budget or a limit cut short.
    runs: int = 0
    runs_cut_short: int = 0
    # They looped, or were killed.
    runs_left_out: int = 0
    implicit_runs: int = 0
    # There was more than is read at once.
    sampled: bool = False


class Advice(Struct, frozen=True, kw_only=True):
    basis: Basis
    suggestions: list[Suggestion]
    # What was read, and why something is not suggested.
    notes: list[str]
    # A merge patch of policy, and one for each tool's definition.
    patch: dict[str, Any]
    tools: dict[str, dict[str, Any]]


class Survey:
    """Takes history a run at a time, and keeps only figures."""

    def __init__(self, policy: Policy, tools: Mapping[str, Tool]) -> None:
        self._parts = (Limits(policy, tools), Amounts(policy, tools), Marks(policy, tools))
        self._basis = Basis()
        # One of these may come in several stretches.
        self._implicit: set[str] = set()

    def add(self, past: PastRun) -> None:
        self._basis.calls += len(past.calls)
        if past.run.implicit:
            self._implicit.add(past.run.id)
        elif past.went_wrong:
            self._basis.runs_left_out += 1
        else:
            self._basis.runs += 1
            self._basis.runs_cut_short += past.was_cut_short
        for part in self._parts:
            part.add(past)

    def advice(self, *, sampled: bool = False) -> Advice:
        basis = replace(self._basis, implicit_runs=len(self._implicit), sampled=sampled)
        found = [each for part in self._parts for each in part.suggest()]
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
        yield "That is a sample of the period. Holds a day are scaled up to all of it."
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
            f"{counted(basis.runs, 'run')} to go by, and it takes {ENOUGH}."
        )


def _patch(suggestions: list[Suggestion], tool: str | None) -> dict[str, Any]:
    patch: dict[str, Any] = {}
    for each in suggestions:
        if each.tool == tool:
            value: Any = each.suggested
            patch = merge_patch(patch, reduce(lambda v, key: {key: v}, reversed(each.path), value))
    # Whole numbers become `int`s, as a limit of calls must be.
    document: dict[str, Any] = to_document(patch)
    return document
