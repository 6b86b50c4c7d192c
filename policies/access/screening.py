"""Refusals that need no ledger: the tool, the caller's reach, the arguments."""

from collections.abc import Iterable
from difflib import get_close_matches

from policies.access.principals import Principal
from policies.config.policy import Policy
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.values.envelope import Envelope, Status, answer
from policies.values.errors import Forbidden, Refused, TooLarge, Unauthenticated, Unavailable
from policies.values.names import quoted


def unknown_tool(name: str, usable: Iterable[str]) -> Envelope:
    by_folded = {tool.lower(): tool for tool in usable}
    near = [by_folded[match] for match in get_close_matches(name[:80].lower(), by_folded)]
    advice = "Use only the tools that you were given. If none can do this, tell the user."
    if near:
        advice = f"Did you mean {' or '.join(near)}? Call it by its exact name."
    return answer(Status.UNKNOWN_TOOL, f"There is no tool named {quoted(name)}.", advice)


def unreadable_tool(name: str) -> Envelope:
    return answer(
        Status.UNAVAILABLE,
        f"Not sent: {name}, or the policy over it, has a setting that needs a newer gateway.",
        "Wait a few seconds, then send the same call again. If this goes on, tell the user that "
        "an administrator has to upgrade the gateway or remove that setting.",
        retry_after_seconds=5,
    )


def refuse_out_of_reach(
    caller: Principal, tool: Tool, policy: Policy, tier: Tier | None = None
) -> Envelope | None:
    """`tier` is the call's own, once that is known."""
    if caller.profile is not None and caller.profile not in policy.profiles:
        message = f"Your token names the profile {caller.profile}, which policy does not have."
    elif tier is not None and tier not in caller.allowed_tiers:
        message = (
            f"This call to {tool.name} is in the {tier} tier, which your token does not allow."
        )
    elif tool.tier not in caller.allowed_tiers and tool.tiers.isdisjoint(caller.allowed_tiers):
        message = f"{tool.name} is in the {tool.tier} tier, which your token does not allow."
    elif not caller.may_use(tool):
        message = f"{tool.name} is not among the tools that your token allows."
    else:
        return None
    return answer(
        Status.FORBIDDEN,
        message,
        "Do not call it again, and do not reach for the same effect by other means. "
        "Tell the user that you lack permission for this step.",
    )


def invalid_arguments(tool: str, problem: str) -> Envelope:
    return answer(
        Status.INVALID_ARGUMENTS,
        f"The arguments for {tool} are not valid. {problem.rstrip('.')}.",
        "Nothing was done. Correct what the message names, then call again. If you lack a value, "
        "ask the user for it rather than guessing.",
    )


_ASK_OPERATOR = "Do not retry. Tell the user that whoever runs this agent has to {}."
_REQUEST_FAULTS: dict[type[Refused], tuple[Status, str]] = {
    Unauthenticated: (Status.UNAUTHENTICATED, _ASK_OPERATOR.format("give it a valid token")),
    Forbidden: (Status.FORBIDDEN, _ASK_OPERATOR.format("give it an agent's token")),
    Unavailable: (Status.UNAVAILABLE, "Wait a few seconds, then send the same call again."),
    TooLarge: (
        Status.TOO_LARGE,
        "Nothing was done. Send less: leave out what is not needed, or refer to it by name.",
    ),
}
_MALFORMED = (
    Status.BAD_REQUEST,
    'Nothing was done. Correct what the message names, and send {"arguments": {...}} again.',
)


def refuse_request(error: Refused) -> Envelope:
    """For a request that never became a call."""
    status, advice = _REQUEST_FAULTS.get(type(error), _MALFORMED)
    return answer(status, f"{error}.", advice)


def key_is_lost(tool: str) -> Envelope:
    return answer(
        Status.UPSTREAM_AUTH,
        f"What this call to {tool} needs was stored under a key that the gateway now lacks.",
        f"Do not call {tool} again. Tell the user that an administrator has to restore that key.",
    )
