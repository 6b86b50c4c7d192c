"""Noticing that a read shows the run's latest write to have been undone, so it is wanted again.

Only a write that sets something can be. Making one of those again does no harm, so doubt may
count as a change.
"""

from typing import Any

from policies.config.effects import Effect
from policies.loops.actions import Action
from policies.loops.results import Observation
from policies.loops.steps import News, Step
from policies.loops.words import digest, words_of
from policies.state.runs import Field, Written
from policies.values.envelope import Status
from policies.values.json_values import encode_json

_MAX_FIELDS, _SAMPLE, _REACH = 6, 4, 2000
_TEXTS = {digest(name) for name in ("content", "contents", "text", "body")}


def what_it_set(call_id: str, action: Action) -> Written | None:
    if action.source.effect not in (Effect.SET, Effect.SWITCH) or "append" in action.values:
        return None
    fields = []
    for name, value in action.without_remarks()[:_MAX_FIELDS]:
        words = words_of(value[:_REACH])[: -1 if len(value) > _REACH else None]
        sample = words[:_SAMPLE] + words[_SAMPLE:][-_SAMPLE:]
        fields.append(Field(digest(name), _digest(value), len(value), sample, _last_word(value)))
    return Written(call_id, fields)


def shows_undone(written: Written, step: Step, seen: Observation, status: Status) -> bool:
    asked = {digest(name): _digest(value) for name, value in seen.action.without_remarks()}
    rest = [field for field in written.fields if field.value not in asked.values()]
    about_it = len(rest) < len(written.fields)
    if any(field.name in asked for field in rest) or (asked and not about_it):
        return False
    if step.failed:
        return status is Status.NOT_FOUND and about_it and bool(rest)
    shown = _members(seen.value)
    if named := [field for field in rest if field.name in shown]:
        return any(shown[field.name] != field.value for field in named)
    if about_it and rest:
        return _lacks(seen.value, max(rest, key=lambda field: field.length))
    if about_it and written.read is None:
        # With no value to look for, it is as it was before the write, or changes afterwards.
        written.read = (step.call, step.echo)
        return step.news is News.REPEAT
    return (
        written.read is not None and written.read[0] == step.call and written.read[1] != step.echo
    )


def _members(value: Any) -> dict[int, int]:
    members = list(value.items())[:64] if isinstance(value, dict) else []
    return {
        digest(name): _digest(str(item))
        for name, item in members
        if not isinstance(item, dict | list)
    }


def _lacks(shown: Any, field: Field) -> bool:
    if isinstance(shown, str) and field.name in _TEXTS and _last_word(shown) != field.last_word:
        return True
    text = shown if isinstance(shown, str) else encode_json(shown).decode().replace("\\n", " ")
    return not set(field.words) <= set(words_of(text))


def _digest(value: str) -> int:
    return digest(value.strip())


def _last_word(text: str) -> int:
    return digest("".join(text[-_REACH:].split()[-1:]))
