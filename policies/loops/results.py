"""A reply, as the loop rules see it."""

import re
from itertools import filterfalse
from typing import Any
from zlib import crc32

import msgspec

from policies.config.effects import Effect
from policies.config.tiers import WRITES, Tier
from policies.loops.actions import Action
from policies.loops.noise import Sieve, without_handles
from policies.loops.words import words_of
from policies.replies.outcomes import Outcome
from policies.values.envelope import Status
from policies.values.names import snake_case

_SAYS_UNFINISHED = re.compile(
    r"\b(?<!\d )(pending|running|queued|in[ _-]?progress|processing|waiting|building|compiling|"
    r"starting|deploying|provisioning|creating|not (yet )?(ready|finished|done)|please wait)\b"
    # That one says that a job was started, not how it stands.
    r"(?! in background with)"
)
_STATE_FIELDS = {"status", "state", "phase", "Status", "State", "result", "message", "output"}
_WRAPPING = ("content", "resultType")
_OF_A_TEXT = ({"type", "text"}, {"type", "text", "annotations"})
_DONE_FIELDS = ("done", "ready", "finished", "complete", "completed")
_SAYS_NOTHING_FOUND = re.compile(rb"\[\]|\b([Nn](o|ot|othing|one)|0 \w+)\b")
_SAYS_ERROR = re.compile(
    r"(?:#+ (?:Result\s+)?)?(?:\w*Error|ERROR|error|Failed)(?::|\n| (?:to|executing|while) )|❌"
)
_OF_AN_ERROR = {
    *("error", "errors", "error_code", "message", "msg", "detail", "details", "hint", "reason"),
    *("code", "status", "status_code", "statusCode", "why", "type", "request_id", "timestamp"),
}
# How shells' wrappers say that a command printed nothing.
_SAYS_NO_OUTPUT = re.compile(
    r"(?!no\W*$)(?:[\W_]++|(?:no|not|any|with|without|and|did|produce|the|your|command|bash|process|ran|"
    r"executed|completed|finished|exited|success\w*+|done|ok|exit|code|returncode|status|0|"
    r"wall|time|output|stdout|stderr|empty|original|token|count)\b)*+",
    re.IGNORECASE,
)
_DIGIT = re.compile(rb"\d")
_TALLY = re.compile(r"\b\d{1,4} (?:fail|pass|error|problem|test)")
_LETTERS = re.compile(r"[^\W\d_]{2}")
# Longer than this, a reply is more than an acknowledgement.
_BRIEF = 400
# In a reply no longer than this, a time may be the very thing that was asked for.
_TERSE = 120
_LAST_LINE = 160
_MAX_LEADS = 256
# Anything larger is compared as text, which is several times cheaper.
_LARGEST_PARSED = 2**21
_encode = msgspec.json.Encoder(order="sorted").encode


class Observation(msgspec.Struct, frozen=True):
    action: Action
    failed: bool
    # Equal where different calls got the same answer.
    gist: int
    # Equal where one call got the same answer again.
    echo: int
    # The same, leaving out any id and whatever it quotes, as for a message that was sent.
    receipt: int
    brief: bool = False
    # It shows a screen, which is the same one whichever call led there.
    screen: bool = False
    # It only says that the call was made.
    ack: bool = False
    # What it says, out of any wrapping.
    value: Any = None
    # A command that succeeded and printed nothing, as those that change things do.
    silent: bool = False
    # It says that what was asked about is still under way.
    pending: bool = False
    # Its words, which a later call might use.
    leads: list[int] = []


def observe(action: Action, outcome: Outcome) -> Observation:
    failed = outcome.status is not Status.OK
    text = (outcome.message if failed else outcome.result) or "null"
    if not text.isascii():
        text = text.encode(errors="replace").decode()
    plain = without_handles(text, of_a_screen=action.sees_a_screen)
    screen = len(plain) != len(text)
    try:
        value = plain if failed or len(plain) > _LARGEST_PARSED else _unwrap(_parse(plain))
        return _observe(
            action, value, plain, failed or (_is_error(value, action) and not screen), screen
        )
    except RecursionError:
        return _observe(action, plain, plain, failed, screen)


def _observe(action: Action, value: Any, text: str, failed: bool, screen: bool) -> Observation:
    if failed:
        echo = _receipt(value, action, counts=False)
        if action.tier is Tier.COMPUTE:
            # Three failed tests are not the same error as four.
            echo = crc32(_encode(_TALLY.findall(text[-_BRIEF:])), echo)
        return Observation(action, failed, echo, echo, echo)
    writes = action.tier in WRITES
    sieve = Sieve()
    rest = sieve.sift(value if writes else _without_quotes(value, action, every=False))
    if not _says_something(rest):
        # What is all that a reply has to say is no noise.
        rest = value
    quiet = _encode(rest)
    gist = echo = receipt = crc32(quiet)
    terse, brief = len(quiet) <= _TERSE, len(quiet) <= _BRIEF
    if (sieve.ids or sieve.times) and not (terse and _SAYS_NOTHING_FOUND.search(quiet)):
        times = sieve.times if terse and b"[" not in quiet else []
        gist = crc32(_encode([sieve.ids, times]), echo) if sieve.ids or times else echo
    if writes or (brief and action.tier is Tier.COMPUTE):
        receipt = _receipt(value, action, counts=False)
    if writes:
        # A number that advances is news, but for a payment or a message it only counts them.
        counts = action.tier in (Tier.MUTATION, Tier.ADMIN) and _DIGIT.search(quiet)
        echo = _receipt(value, action, counts=True) if counts else receipt
    pointed = action.clicks and action.has_handle
    nudged = action.source.effect is Effect.NUDGE
    ack = (pointed or nudged) and brief and not screen and _is_ack(rest, quiet, action)
    words = words_of(value if isinstance(value, str) else text)
    return Observation(
        action=action,
        failed=failed,
        gist=gist,
        echo=echo,
        receipt=receipt,
        brief=brief,
        screen=screen,
        ack=ack and nudged,
        value=value,
        silent=action.tier is Tier.COMPUTE and (_is_silent(rest) or (ack and pointed)),
        pending=_is_pending(value),
        leads=[*filterfalse(set(action.words).__contains__, words)][:_MAX_LEADS],
    )


def _receipt(value: Any, action: Action, *, counts: bool) -> int:
    return crc32(
        _encode(Sieve(receipt=True, counts=counts).sift(_without_quotes(value, action, every=True)))
    )


def _parse(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return text


def _unwrap(value: Any) -> Any:
    """Many tools answer with JSON inside a string, or with a string inside content blocks."""
    if isinstance(value, str):
        text = value.strip()
        return _parse(text) if text.startswith(("{", "[")) else text
    blocks = value.get("content") if isinstance(value, dict) else value
    if not (isinstance(blocks, list) and 0 < len(blocks) <= 8 and all(map(_is_text, blocks))):
        return value
    parts = {str(place): _unwrap(block["text"]) for place, block in enumerate(blocks)}
    if isinstance(value, dict):
        parts |= {name: item for name, item in value.items() if item and name not in _WRAPPING}
    return parts if len(parts) > 1 else parts["0"]


def _is_text(block: Any) -> bool:
    return isinstance(block, dict) and block.keys() in _OF_A_TEXT and block["type"] == "text"


def _without_quotes(value: Any, action: Action, *, every: bool, depth: int = 0) -> Any:
    """A reply that quotes the arguments is no more news than one that does not.

    Unless `every`, a lone value stays: it is what tells one record from the next.
    """
    if isinstance(value, str) and len(value) <= 10 * _BRIEF:
        for quote in action.values[:16]:
            if quote in value and len(quote) > 3 and (every or " " in quote):
                value = value.replace(quote, "")
    elif isinstance(value, dict) and len(value) <= 32 and depth < 2:
        lists = [item for item in value.values() if isinstance(item, list)]
        if any(lists) and not every:
            # Rows are the answer, and what stands beside them may still quote the question.
            asked = [text for text in action.values if " " in text]
            return {name: item for name, item in value.items() if item not in asked}
        # Where nothing was found, there is no record to tell apart.
        every = every or bool(lists)
        return {
            name: _without_quotes(item, action, every=every, depth=depth + 1)
            for name, item in value.items()
            if not (every and name in action.names and isinstance(item, int))
        }
    return value


def _says_something(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_says_something, value.values()))
    return _LETTERS.search(value) is not None if isinstance(value, str) else True


def _is_error(value: Any, action: Action) -> bool:
    """One that came as a success. A record that has an `error` among its data is none."""
    if isinstance(value, str):
        return _SAYS_ERROR.match(value) is not None
    if not isinstance(value, dict) or len(value) > 16:
        return False
    if value.keys() == {"result"}:
        return _is_error(_unwrap(value["result"]), action)
    denies = value.get("ok") is False or value.get("success") is False
    if denies and action.tier is not Tier.READ_ONLY:
        return True
    code = value.get("code") or value.get("statusCode") or value.get("status_code")
    stated = denies or value.get("status") == "error" or (type(code) is int and 400 <= code < 600)
    if not (stated or value.get("error") or value.get("errors")):
        return False
    others = {name for name, item in value.items() if item} - _OF_AN_ERROR
    return others <= {"data", "body"} if stated else not others


def _is_ack(value: Any, text: bytes, action: Action) -> bool:
    said = text.decode().lower()
    quoted = (word for word in snake_case(action.tool).split("_") + action.values if len(word) > 2)
    echoes = any(word.lower() in said for word in quoted)
    return _is_silent(value) or (echoes and not _SAYS_NOTHING_FOUND.search(text))


def _is_silent(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_silent, value.values()))
    if isinstance(value, str):
        return len(value) <= _TERSE and _SAYS_NO_OUTPUT.fullmatch(value) is not None
    return value is True or value in (None, 0)


def _is_pending(value: Any, depth: int = 0) -> bool:
    if isinstance(value, str):
        last_line = value[-_LAST_LINE:].rstrip().rpartition("\n")[2]
        return _SAYS_UNFINISHED.search(last_line.lower()) is not None
    if not isinstance(value, dict) or depth > 1 or len(value) > 64:
        return False
    for name, item in value.items():
        if item is False and name in _DONE_FIELDS:
            return True
        if (name in _STATE_FIELDS or isinstance(item, dict)) and _is_pending(item, depth + 1):
            return True
    return False
