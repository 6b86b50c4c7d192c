"""What a model should do next, told so that it needs nothing else. Never the upstream's words."""

import math

from policies.config.tiers import Tier
from policies.values.envelope import Envelope, Executed, Status, answer

EMPTY = (
    "The call worked and has nothing to show. Do not repeat it to get a different answer; "
    "go on with the task."
)
CUT_READ = (
    "The result is only the start of the answer, as text. Repeating the call will not bring more; "
    "to see the rest, ask for less at a time, with a filter or a smaller page."
)
CUT_FILE = (
    "Its answer is a file, and a part of one is of no use. Repeating the call will not bring more; "
    "ask for a smaller one, or tell the user."
)
ONLY_A_LOCATION = (
    "The call was taken. Do not repeat it: that address has what it made, or will have once it is "
    "ready."
)
CUT_WRITE = (
    "The action was carried out, so do not repeat this call. If you need the rest of its answer, "
    "look it up with a tool that only reads."
)
COUNTED_AS_SUCCESS = "Treat the call as done. Do not repeat it; go on with the task."
CHECK_FIRST = (
    "Do not send this call again, in this or any other form: it may already have taken effect. "
    "If a read-only tool can show whether it did, use that. Tell the user that the outcome is "
    "not known and that a person has to check it."
)
CONNECT_FIRST = (
    "Nothing was done. Ask the user to open `connect_url` and connect their account. Once they "
    "say that they have, send the same call again."
)
FOUND_DONE = "Treat this step as done, and do not send it again."
FOUND_NOT_DONE = "If this step is still wanted, send the same call again."
STOP = "Make no more calls. Tell the user what the message says."

_MAYBE_DONE = (
    "Do not repeat this call, or try the same action another way: it may have taken effect. Check "
    "with a tool that only reads, if there is one; otherwise tell the user that it is unconfirmed."
)
_MAYBE_DONE_BUT_SAFE = (
    "Wait {wait}, then send this same call again, unchanged: it may have taken effect, and "
    "sending it unchanged will not do it twice. If it keeps failing, tell the user that it is "
    "unconfirmed."
)
_CORRECT_IT = (
    "The tool gave this error itself. If it names a mistake in the call, correct that and call "
    "again. Part of the call may have taken effect, so where that matters, first check with a "
    "tool that only reads."
)
_CORRECT_WITH_CARE = (
    "The tool gave this error itself. If it shows that a mistake in the call kept the tool from "
    "acting, correct that and call again. Otherwise the call may have taken effect: check with a "
    "tool that only reads, or tell the user that it is unconfirmed."
)
_BY_STATUS = {
    Status.INVALID_ARGUMENTS: "Do not repeat this call unchanged. Correct the arguments as the "
    "message says, then call again; ask the user for any value that you do not know.",
    Status.NOT_FOUND: "Do not repeat this call. Check the id, or ask the user for a valid one.",
    Status.CONFLICT: "Do not repeat this call unchanged. The thing already exists or has changed: "
    "read its current state, then decide whether anything is left to do.",
    Status.UPSTREAM_AUTH: "Do not repeat this call: the tool refused the gateway's credentials, "
    "which you cannot change. Tell the user that the tool's owner must check its access.",
    Status.TOOL_ERROR: "Do not repeat this call unchanged: it had no effect and would fail again. "
    "Correct what the message names, take another approach, or tell the user.",
    Status.RATE_LIMITED: "Wait {wait}, then send this same call again. Meanwhile, do work that "
    "does not need this tool.",
    Status.UNAVAILABLE: "Wait {wait}, then send this same call again; that is safe. If it keeps "
    "failing, go on without this tool, or tell the user that it is down.",
    Status.TIMEOUT: "You may send this same call again; that is safe. If it times out again, ask "
    "for less at a time, or tell the user that the tool is too slow.",
    Status.IN_PROGRESS: "The tool is still working on this call. Wait {wait}, then send it again, "
    "unchanged, to get its outcome. Do not try the same action another way.",
    Status.OUTCOME_UNKNOWN: _MAYBE_DONE,
}
_IF_A_WRITE_MAY_HAVE_LANDED = {
    Status.TOOL_ERROR: _MAYBE_DONE,
    Status.RATE_LIMITED: _MAYBE_DONE_BUT_SAFE,
    Status.UNAVAILABLE: _MAYBE_DONE_BUT_SAFE,
    Status.TIMEOUT: _MAYBE_DONE_BUT_SAFE,
}


def after_failure(
    status: Status, executed: Executed, *, writes: bool, wait_seconds: float | None
) -> str:
    text = _BY_STATUS[status]
    if writes and executed is Executed.UNKNOWN:
        text = _IF_A_WRITE_MAY_HAVE_LANDED.get(status, text)
    return text.format(wait=f"{math.ceil(wait_seconds)} s" if wait_seconds else "a few seconds")


def after_its_own_error(tier: Tier | None) -> str:
    """For a write whose tool ran, and said that it failed, as with a typo in SQL."""
    return _CORRECT_IT if tier is Tier.MUTATION else _CORRECT_WITH_CARE


def unknown_outcome(message: str) -> Envelope:
    return answer(Status.OUTCOME_UNKNOWN, message, CHECK_FIRST, executed=Executed.UNKNOWN)
