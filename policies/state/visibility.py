"""Which runs and calls a caller can reach. To that caller, the others do not exist."""

from policies.access.principals import Principal, Role
from policies.state.calls import CallRecord
from policies.state.runs import FollowedCall, Run


def sees_run(caller: Principal, run: Run) -> bool:
    return caller.oversees or run.includes(caller)


def may_close(caller: Principal, run: Run) -> bool:
    return Role.HOST in caller.roles or run.includes(caller)


def sees_call(caller: Principal, call: CallRecord) -> bool:
    """An agent that acts for one person does not see what it did for another."""
    is_own = caller.owns_call(call.agent, call.run_id) and call.is_for(caller.on_behalf_of)
    return caller.oversees or is_own


def has_joined(caller: Principal, run: Run, followed: FollowedCall | None) -> bool:
    """Its run sent a twin of that call, and was given that call's id to follow."""
    return run.includes(caller) and followed is not None and followed.joined
