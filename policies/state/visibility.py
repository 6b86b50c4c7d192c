"""Which runs and calls a caller can reach. To that caller, the others do not exist."""

from policies.access.principals import Principal, Role
from policies.state.calls import CallRecord
from policies.state.runs import FollowedCall, Run


def sees_run(caller: Principal, run: Run) -> bool:
    return caller.oversees or run.includes(caller)


def may_close(caller: Principal, run: Run) -> bool:
    return Role.HOST in caller.roles or run.includes(caller)


def owns_call(caller: Principal, call: CallRecord) -> bool:
    """An agent that acts for one person has no part in what it did for another."""
    is_its_agent = call.agent == caller.sub and caller.run in (None, call.run_id)
    return is_its_agent and call.is_for(caller.on_behalf_of)


def sees_call(caller: Principal, call: CallRecord) -> bool:
    return caller.oversees or owns_call(caller, call)


def has_joined(caller: Principal, run: Run, followed: FollowedCall | None) -> bool:
    """Its run sent a twin of that call, and was given that call's id to follow."""
    return run.includes(caller) and followed is not None and followed.joined
