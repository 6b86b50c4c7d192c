"""Reading and patching the documents that people write: tools, policy and request bodies."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import inspect

from policies.values.errors import Invalid
from policies.values.json_values import Pointer, decode_stored, encode_json

T = TypeVar("T")

_PLACE = re.compile(r"(.*) - at (?:`key` in )?`\$(.*)`", re.DOTALL)
_NOT_A_POINTER = f"Expected `str` matching regex {get_args(Pointer)[1].pattern!r}"


def parse(document: Any, kind: type[T], where: str = "") -> T:
    """Check `document` against `kind`. An error names the place, under `where`."""
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        found = _PLACE.fullmatch(str(error))
        cause, place = found.groups() if found else (str(error), "")
        if cause == _NOT_A_POINTER:
            cause = "Expected a JSON pointer, such as /amount"
        elif cause.startswith(("Invalid enum value", "Invalid value")):
            choices = _choices(inspect.type_info(kind), re.findall(r"\.(\w+)", place))
            cause += f"; use one of {', '.join(choices)}"
        place = (where + place).lstrip(".")
        raise Invalid(f"{place}: {cause}" if place else cause) from None


def refuse_repeated_keys(text: str | bytes) -> None:
    """In JSON that is known to be sound. Readers keep the first or the last, and say nothing."""
    _read_keys(text if isinstance(text, str) else text.decode("utf-8-sig"))


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise Invalid(f"the key {key!r} is given twice in one object")
        mapping[key] = value
    return mapping


_read_keys = json.JSONDecoder(object_pairs_hook=unique_keys, parse_int=str, parse_float=str).decode


def entries(holder: Any, field: str) -> list[tuple[str, Any]]:
    mapping = holder.get(field) if isinstance(holder, dict) else None
    return list(mapping.items()) if isinstance(mapping, dict) else []


def check_entries(holder: Any, field: str, kind: Any, where: str) -> None:
    """msgspec's errors leave out a mapping's keys, so its entries are first checked one by one."""
    for name, entry in entries(holder, field):
        parse(entry, kind, f"{where}{field}.{name}")


def _choices(kind: inspect.Type, fields: list[str]) -> Iterator[str]:
    """The values allowed at the end of a path of field names."""
    match kind:
        case inspect.LiteralType():
            yield from map(str, kind.values)
        case inspect.EnumType():
            yield from (str(member.value) for member in kind.cls)
        case inspect.CollectionType():
            yield from _choices(kind.item_type, fields)
        case inspect.DictType():
            yield from _choices(kind.value_type, fields)
        case inspect.UnionType():
            for member in kind.types:
                yield from _choices(member, fields)
        case inspect.StructType() if fields == [kind.tag_field]:
            yield str(kind.tag)
        case inspect.StructType():
            for field in kind.fields:
                if [field.encode_name] == fields[:1]:
                    yield from _choices(field.type, fields[1:])


def to_document(value: Any) -> Any:
    """Plain dicts and lists, with numbers still exact."""
    return decode_stored(encode_json(value))


def without_defaults(struct: msgspec.Struct) -> dict[str, Any]:
    """Only what was chosen, so that a later release's new field changes nothing that is stored."""
    config = struct.__struct_config__
    chosen: dict[str, Any] = {config.tag_field: config.tag} if config.tag_field else {}
    for name, key, default in _defaults(type(struct)):
        if (value := getattr(struct, name)) != default:
            chosen[key] = without_defaults(value) if isinstance(value, msgspec.Struct) else value
    return chosen


@cache
def _defaults(kind: type[msgspec.Struct]) -> list[tuple[str, str, Any]]:
    return [
        (f.name, f.encode_name, f.default_factory() if callable(f.default_factory) else f.default)
        for f in msgspec.structs.fields(kind)
    ]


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
