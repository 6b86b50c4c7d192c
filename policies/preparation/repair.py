"""Mending arguments that fail their schema, where there is exactly one reading of them."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice
from operator import getitem
from typing import Any

from jsonschema_rs import ValidationError

from policies.values.documents import refuse_repeated_keys
from policies.values.errors import Refused
from policies.values.json_values import MISSING, decode_json, pointer_to
from policies.values.schemas import ArgumentSchema

Place = tuple[str | int, ...]

_WHOLE = re.compile(r"-?\d{1,30}|true|false|\s*[\[{].*", re.DOTALL)
_FRACTION = re.compile(r"-?\d{1,30}\.\d{1,30}")
# These find fault with a value's kind. Any other means that it is a text, and a bad one.
_WRONG_KIND = ("type", "enum", "const")
# Each round can open one more level of JSON text.
_ROUNDS, _MAX_DEPTH, _MAX_CHOICES, _MAX_ERRORS = 4, 16, 32, 4000


def repair(schema: ArgumentSchema, given: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The arguments and the pointers of what was mended, or else the schema's complaints."""
    if schema.accepts(given):
        return given, []
    mends: dict[Place, Any] = {}
    in_choices: list[Place] = []
    mended = given
    for _ in range(_ROUNDS):
        complaints: dict[Place, list[ValidationError]] = {}
        leaves = list(islice(_leaves(schema.errors(mended), in_choice=False), _MAX_ERRORS + 1))
        if len(leaves) > _MAX_ERRORS:
            schema.check(given)
        for error, in_choice in leaves:
            place = _place_in(mended, error.instance_path)
            complaints.setdefault(place, []).append(error)
            in_choices += [place] if in_choice else []
        before = len(mends)
        for place, errors in complaints.items():
            if place and place not in mends:
                mends.update(_reading(place, _at(mended, place), errors))
        if len(mends) == before or schema.accepts(mended := _with(given, mends)):
            break
    # A form that the arguments were never meant to have asks for mends too. If there are two
    # ways to fit, each makes the other's mends look needless, and without both nothing fits.
    doubtful = [place for place in dict.fromkeys(in_choices) if place in mends][:_MAX_CHOICES]
    needless = [p for p in doubtful if schema.accepts(_with(given, _less(mends, [p])))]
    mends = _less(mends, needless)
    if not schema.accepts(mended := _with(given, mends)):
        schema.check(given)
    return mended, sorted(map(pointer_to, mends))


def _leaves(
    errors: Iterable[ValidationError], *, in_choice: bool
) -> Iterator[tuple[ValidationError, bool]]:
    for error in errors:
        if (choices := getattr(error.kind, "context", None)) is None:
            yield error, in_choice
        for choice in choices or ():
            yield from _leaves(choice, in_choice=True)


def _reading(place: Place, value: Any, errors: list[ValidationError]) -> dict[Place, Any]:
    if any(error.kind.name not in _WRONG_KIND for error in errors):
        return {}
    if value is None and isinstance(place[-1], str):
        return {place: MISSING}
    # For an integer, "1.000" may be a thousand.
    takes_fractions = any("number" in getattr(error.kind, "types", ()) for error in errors)
    if isinstance(value, str) and (
        _WHOLE.fullmatch(value) or (takes_fractions and _FRACTION.fullmatch(value))
    ):
        try:
            read = decode_json(value.encode(), what="It", max_depth=_MAX_DEPTH)
            refuse_repeated_keys(value)
        except Refused:
            return {}
        return {place: read}
    return {}


def _less(mends: dict[Place, Any], places: list[Place]) -> dict[Place, Any]:
    """Without the mends at these places, and inside them."""
    return {p: new for p, new in mends.items() if not any(p[: len(q)] == q for q in places)}


def _with(given: dict[str, Any], mends: dict[Place, Any]) -> dict[str, Any]:
    """Only what holds a mend is copied, since this is tried many times over."""
    mended = dict(given)
    copies: dict[Place, Any] = {(): mended}
    for place, new in mends.items():
        for end in range(1, len(place)):
            if place[:end] not in copies:
                outer, step = copies[place[: end - 1]], place[end - 1]
                outer[step] = copies[place[:end]] = outer[step].copy()
        holder, last = copies[place[:-1]], place[-1]
        if new is MISSING:
            del holder[last]
        else:
            holder[last] = new
    return mended


def _at(document: Any, place: Place) -> Any:
    return reduce(getitem, place, document)


def _place_in(document: Any, path: list[str | int]) -> Place:
    """The validator gives a key that is all digits as a number. Empty if there is no such place."""
    place: list[str | int] = []
    try:
        for step in path:
            place.append(str(step) if isinstance(document, dict) else step)
            document = document[place[-1]]
    except (LookupError, TypeError):
        return ()
    return tuple(place)
