"""Noticing that a read shows the run's latest write to have been undone, so it is wanted again.

Only a write that sets something can be. Making one of those again does no harm, so doubt may
count as a change. An edit is not so harmless, and the read must show the text that it replaced.
"""

import re
from typing import Any

from policies.config.effects import Effect
from policies.loops.actions import Action
from policies.loops.results import Observation
from policies.loops.steps import News, Step
from policies.loops.words import digest, words_of
from policies.state.runs import Field, Written
from policies.values.envelope import Status
from policies.values.json_values import encode_json
from policies.values.names import snake_case

_MAX_FIELDS, _SAMPLE, _REACH = 6, 4, 2000
_TEXTS = {digest(name) for name in ("content", "contents", "text", "body")}
# Arguments of a write that builds on what is there, which a second one would do again.
_BUILDS_ON = re.compile(
    r"(append|comment|note|diff|patch|delta|increment|insert\w*|line|offset)=(?!False$|None$)|"
    r"\w*=(append|[-+][\d.]+)$"
)
_REPLACED = re.compile(r"old|search|find")
_GONE = (Status.NOT_FOUND, Status.TOOL_ERROR)
# By a switch's verb, how a thing reads when it is not as the switch left it.
_OPPOSITES = {
    verb: re.compile(pattern)
    for verbs, pattern in {
        "close": r"\b(re)?open(ed)?\b",
        "reopen": r"\bclosed\b",
        "enable": r"\b(enabled|active|on)\W+false|\b(disabled|off)\b(?!\W+false)",
        "disable": r"\b(enabled|active|on)\b(?!\W+false)",
        "start": r"\b(stopped|exited|inactive)\b",
        "stop": r"\brunning\b(?!\W+false)",
        "delete remove": r"^(?!.*(delet|remov|\bnot?\b|null|false|\[\]))",
    }.items()
    for verb in verbs.split()
}


def what_it_set(call_id: str, action: Action) -> Written | None:
    if action.source.effect not in (Effect.SET, Effect.SWITCH):
        return None
    pairs = action.without_remarks()
    if any(_BUILDS_ON.match(f"{name}={value[:20]}") for name, value in pairs):
        return None
    verb = next((word for word in snake_case(action.tool).split("_") if word in _OPPOSITES), None)
    written = Written(call_id, [], verb=verb)
    for name, value in pairs[:_MAX_FIELDS]:
        words = words_of(value[:_REACH])[: -1 if len(value) > _REACH else None]
        sample = words[:_SAMPLE] + words[_SAMPLE:][-_SAMPLE:]
        if _REPLACED.match(name):
            written.replaced = sample
        else:
            field = Field(digest(name), _digest(value), len(value), sample, _last_word(value))
            written.fields.append(field)
    return written


def shows_undone(written: Written, step: Step, seen: Observation, status: Status) -> bool:
    asked = {digest(name): _digest(value) for name, value in seen.action.without_remarks()}
    rest = [field for field in written.fields if field.value not in asked.values()]
    about_it = len(rest) < len(written.fields)
    if any(field.name in asked for field in rest) or (asked and not about_it):
        return False
    if step.failed:
        return status in _GONE and about_it and bool(rest) and written.replaced is None
    if written.replaced is not None and not _has(seen.value, written.replaced):
        return False
    shown = _members(seen.value)
    if named := [field for field in rest if field.name in shown]:
        return any(shown[field.name] != field.value for field in named)
    if about_it and rest:
        return _lacks(seen.value, max(rest, key=lambda field: field.length))
    if about_it and written.read is None:
        # With no value to look for, it says the opposite, is as it was before, or changes later.
        written.read, opposite = (step.call, step.echo), _OPPOSITES.get(written.verb or "")
        says = opposite is not None and opposite.search(_text(seen.value)[:_REACH].lower())
        return bool(says) or step.news is News.REPEAT
    return (
        written.read is not None and written.read[0] == step.call and written.read[1] != step.echo
    )


def _members(value: Any, depth: int = 0) -> dict[int, int]:
    """Inner ones win, since the outer may be a wrapper's, as in `{"status": "ok", "data": ...}`."""
    members = dict(list(value.items())[:64]) if isinstance(value, dict) else {}
    found = {
        digest(name): _digest(str(item))
        for name, item in members.items()
        if not isinstance(item, (dict, list))
    }
    for name in () if depth else ("data", "result", "fields", "spec"):
        found |= _members(members.get(name), depth + 1)
    return found


def _lacks(shown: Any, field: Field) -> bool:
    if isinstance(shown, str) and field.name in _TEXTS and _last_word(shown) != field.last_word:
        return True
    return not _has(shown, field.words)


def _has(shown: Any, words: list[int]) -> bool:
    return set(words) <= set(words_of(_text(shown)))


def _text(shown: Any) -> str:
    text = shown if isinstance(shown, str) else encode_json(shown).decode().replace("\\n", " ")
    # Some tools put an arrow between a line's number and its text.
    return text.replace("→", " ")


def _digest(value: str) -> int:
    return digest(value.strip().lower())


def _last_word(text: str) -> int:
    return digest("".join(text[-_REACH:].replace("→", " ").split()[-1:]))
