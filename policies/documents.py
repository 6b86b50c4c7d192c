"""Reading and patching the documents that people write: tools, policy and request bodies."""

import re
from typing import Any, TypeVar

import msgspec

from policies.errors import Invalid
from policies.json_values import decode_stored, encode_json
from policies.tiers import parse_tier

T = TypeVar("T")

_PLACE = re.compile(r"(.*) - at (?:`key` in )?`\$(.*)`", re.DOTALL)


def parse(document: Any, kind: type[T], where: str = "") -> T:
    """Check `document` against `kind`. An error names the place, under `where`."""
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        found = _PLACE.fullmatch(str(error))
        cause, place = found.groups() if found else (str(error), "")
        place = (where + place).lstrip(".")
        raise Invalid(f"{place}: {cause}" if place else cause) from None


def to_document(value: Any) -> Any:
    """Plain dicts and lists, with numbers still exact."""
    return decode_stored(encode_json(value))


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def with_tier_keys(holder: Any, where: str) -> Any:
    """`holder` with the keys of its `tiers` in their one spelling."""
    if not isinstance(holder, dict) or not isinstance(holder.get("tiers"), dict):
        return holder
    try:
        tiers = {parse_tier(name).value: rules for name, rules in holder["tiers"].items()}
    except Invalid as error:
        raise Invalid(f"{where}tiers: {error}") from None
    if len(tiers) < len(holder["tiers"]):
        raise Invalid(f"{where}tiers: one tier is given twice, under two spellings")
    return {**holder, "tiers": tiers}


class Difference(msgspec.Struct, frozen=True):
    path: str
    before: Any
    after: Any


def differences(before: Any, after: Any, path: str = "") -> list[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        return [
            difference
            for key in {**before, **after}
            for difference in differences(
                before.get(key), after.get(key), f"{path}.{key}" if path else key
            )
        ]
    # Python holds that 1 == True; JSON does not.
    same = before == after and isinstance(before, bool) == isinstance(after, bool)
    return [] if same else [Difference(path, before, after)]
