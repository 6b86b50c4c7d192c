"""A form, read into the body that the API takes for the same act, and so checked alike."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from policies.values.errors import Invalid

T = TypeVar("T", bound=msgspec.Struct)

# A validator's own words are for programmers.
_WANTED = {
    "reason": "Give a reason, and say why in it, since the agent is told",
    "executed": "Say whether the call took effect",
    "result": "A call that did not take effect has no result, so leave that empty",
    "extra_calls": "The limit is raised by a whole number of calls, zero or more",
    "scope": "Choose whose later calls are allowed",
    "seconds": "A grant lasts a day at most",
    "max_calls": "The number of calls must be a whole number, and not too small or too large",
    "max_calls_per_run": "The number of calls must be a whole number, zero or more",
    "max_tokens": "The number of tokens must be a whole number, zero or more",
    "max_seconds": "The seconds must be a number above zero",
    "max_seconds_per_run": "The seconds must be a number above zero",
    "max_amount": "The total must be a plain number, such as 12.50",
    "max_cost_usd": "The cost must be a plain number, such as 12.50",
}
_LABELS = {
    "arguments": "The edit was not made",
    "grant.when": "The grant's condition cannot be used",
    "grant.max_amount": "The grant cannot have a total",
    "grant": "No grant can be made",
    "extra_calls": "No limit was raised",
}


def read_form(form: Mapping[str, str], kind: type[T], **more: Any) -> T:
    """Buttons share a form, so the fields that `kind` lacks belong to another one."""
    given = {name: form[name] for name in kind.__struct_fields__ if name in form}
    try:
        return msgspec.convert(given | more, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(_wanted(str(error), form)) from None


def in_plain_words(refusal: Exception) -> str:
    """With the form's words in place of the name that the API has for a field."""
    field, _, cause = str(refusal).partition(": ")
    return f"{_LABELS[field]}: {cause}" if field in _LABELS else str(refusal)


def _wanted(error: str, form: Mapping[str, str]) -> str:
    if most := re.search(r"length <= (\d+) - at `\$\.reason`", error):
        return f"The reason has {len(form['reason']):,} characters. Shorten it to {int(most[1]):,}"
    named = [word for word in re.findall(r"\w+", error) if word in _WANTED]
    return _WANTED[named[-1]] if named else "This form could not be read. Load the page again"
