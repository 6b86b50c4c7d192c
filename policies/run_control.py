"""What hosts and people do to a run: open it, close it, kill it."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from policies.access import Principal
from policies.errors import Conflict, Invalid
from policies.facts import Facts
from policies.names import IMPLICIT_PREFIX, check_label, check_run_id
from policies.policy import Policy
from policies.runs import Run, RunState

Text = Annotated[str, Meta(max_length=2000)]


class RunSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is left out stays as it is, so that opening a run twice is harmless."""

    profile: str | UnsetType = UNSET
    goal: Text | UnsetType | None = UNSET
    agents: Annotated[tuple[str, ...], Meta(max_length=64)] | UnsetType = UNSET


def check_settings(run_id: str, settings: RunSettings, policy: Policy) -> None:
    if check_run_id(run_id).startswith(IMPLICIT_PREFIX):
        raise Invalid(f"Run ids that start with `{IMPLICIT_PREFIX}` are the gateway's own")
    if settings.profile is not UNSET and settings.profile not in policy.profiles:
        known = ", ".join(policy.profiles)
        raise Invalid(f"profile: there is no {settings.profile!r}; the profiles are {known}")
    for agent in settings.agents or ():
        check_label(agent, "agents: a subject")


def open_run(run: Run, settings: RunSettings, host: Principal) -> None:
    if run.ended is not None:
        raise Conflict(f"The run {run.id} is {run.ended}; use a new id")
    run.profile = host.profile or settings.profile or run.profile
    if settings.goal is not UNSET:
        run.goal = settings.goal
    if settings.agents is not UNSET:
        run.agents = settings.agents


def close_run(facts: Facts, by: Principal, closing: str) -> None:
    """`closing` is JSON text. Closing again changes nothing, so a resend loses nothing."""
    run = _explicit(facts.run)
    if run.ended is RunState.KILLED:
        raise Conflict(f"The run {run.id} was killed")
    if run.ended is None:
        run.ended, run.end_reason = RunState.CLOSED, f"{by.sub} closed it."
        facts.changes.closings[run.project, run.id] = closing


def kill_run(facts: Facts, by: Principal, reason: str | None) -> None:
    run = _explicit(facts.run)
    if run.ended is not RunState.KILLED:
        run.ended = RunState.KILLED
        run.end_reason = f"{by.sub} killed it" + (f": {reason}" if reason else ".")
        facts.audit(by.sub, "run.killed", run.id, reason=reason)


def _explicit(run: Run) -> Run:
    if run.implicit:
        raise Conflict("An implicit run never ends; to stop its agent, disable that agent")
    return run
