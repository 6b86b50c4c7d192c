"""A reply, as the loop rules see it."""

import re
from contextlib import suppress
from typing import Any
from zlib import crc32

import msgspec

from policies.envelope import RETRYABLE, Status
from policies.loops.actions import Action
from policies.loops.noise import Doubt, without_noise
from policies.loops.words import words_of
from policies.outcomes import Outcome
from policies.tiers import WRITES, Tier

_UNFINISHED = (
    r"pending|running|queued|in[ _-]?progress|processing|waiting|building|compiling|starting|"
    r"deploying|provisioning|creating|not (yet )?(ready|finished|done)|please wait"
)
_SAYS_UNFINISHED = re.compile(rf"\b({_UNFINISHED})\b")
_STATE_FIELDS = ("status", "state", "phase", "Status", "State", "result", "message", "output")
_DONE_FIELDS = ("done", "ready", "finished", "complete", "completed")
# Longer than this, a reply is more than an acknowledgement.
_BRIEF = 400
_LAST_LINE = 160
_MAX_SUPPLIED = 256
_encode = msgspec.json.Encoder(order="sorted").encode


class Observation(msgspec.Struct, frozen=True):
    action: Action
    failed: bool
    # Equal where different calls got the same answer.
    gist: int
    # Equal where one call got the same answer again.
    echo: int
    brief: bool
    # A command that succeeded and printed nothing, as those that change things do.
    silent: bool
    # It says that what was asked about is still under way.
    pending: bool
    # Words in it that a later call might use.
    supplies: list[int]
    # For a failure that invites a resend, how long to wait first.
    retry_after: float | None


def observe(action: Action, outcome: Outcome) -> Observation:
    failed = outcome.status is not Status.OK
    text = (outcome.message if failed else outcome.result) or "null"
    try:
        return _observe(action, outcome, text if failed else _read(text), text, failed)
    except RecursionError:
        return _observe(action, outcome, text, text, failed)


def _observe(action: Action, outcome: Outcome, value: Any, text: str, failed: bool) -> Observation:
    if failed or action.tier in WRITES:
        quiet = _encode(without_noise(value, Doubt.RECEIPT))
        gist = crc32(_encode(without_noise(value, Doubt.LABELLED)))
        # A receipt or an error that quotes the arguments is no more news than one that does not.
        for echoed in action.values[:16] if len(quiet) < 4096 else ():
            if len(echoed) > 3:
                quiet = quiet.replace(_encode(without_noise(echoed, Doubt.RECEIPT))[1:-1], b"")
        echo = crc32(quiet)
    else:
        labelled = without_noise(value, Doubt.LABELLED)
        quiet = _encode(labelled)
        gist, echo = crc32(quiet), crc32(_encode(without_noise(value, Doubt.SHAPED)))
    own = set(action.words)
    words = [] if failed else words_of(value if isinstance(value, str) else text)
    return Observation(
        action=action,
        failed=failed,
        gist=gist,
        echo=echo,
        brief=len(quiet) <= _BRIEF,
        silent=action.tier is Tier.COMPUTE and not failed and _is_silent(value),
        pending=not failed and _is_pending(value),
        supplies=[word for word in words if word not in own][:_MAX_SUPPLIED],
        retry_after=outcome.retry_after_seconds or 0 if outcome.status in RETRYABLE else None,
    )


def _read(text: str) -> Any:
    """Many tools answer with JSON inside a string."""
    value: Any = text
    with suppress(msgspec.DecodeError):
        value = msgspec.json.decode(text)
        if isinstance(value, str) and (value := value.strip()).startswith(("{", "[")):
            value = msgspec.json.decode(value)
    return value


def _is_silent(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_silent, without_noise(value, Doubt.RECEIPT).values()))
    return value in (None, "", 0, True, "ok", "OK")


def _is_pending(value: Any, depth: int = 0) -> bool:
    if isinstance(value, str):
        last_line = value[-_LAST_LINE:].rpartition("\n")[2]
        return _SAYS_UNFINISHED.search(last_line.lower()) is not None
    if not isinstance(value, dict) or depth > 1:
        return False
    return (
        any(value.get(name) is False for name in _DONE_FIELDS)
        or any(_is_pending(value[name], depth + 1) for name in _STATE_FIELDS if name in value)
        or any(_is_pending(item, depth + 1) for item in value.values() if isinstance(item, dict))
    )
