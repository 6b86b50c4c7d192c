"""What a tool's schema shows of its money, and of the things that a call is about."""

import re
from typing import Any

from policies.config.tiers import Tier
from policies.values.schemas import ArgumentSchema
from tool_registry.importers import words as vocabulary
from tool_registry.importers.words import words

_IN_MINOR_UNITS = re.compile(
    r"(?i)\b(cents|minor[ -]units?|(smallest|lowest) (\w+ )?(unit|denomination))\b"
)
_PLAIN = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_IDS = ("id", "sid", "ref", "reference", "number")
_MAX_LABELS = 4


def spend_of(document: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """From the one required number called `amount`. Left out, an amount often means "all of it".

    Also gives what a reviewer has to check.
    """
    schema = ArgumentSchema(document)
    named = [n for n in document.get("properties", {}) if {"amount", "quantity"} & {*words(n)}]
    if len(named) != 1 or words(named[0]) != ["amount"]:
        return {}, []
    place, holder = "", document
    for step in (named[0], "value"):
        if not step.isalpha() or step not in (schema.keyword(holder, "required") or ()):
            break
        node = schema.fields(holder).get(step, {})
        if schema.keyword(node, "type") in ("number", "integer"):
            return _spend(schema, holder, place, step)
        place, holder = f"{place}/{step}", node
    return {}, []


def _spend(
    schema: ArgumentSchema, holder: Any, place: str, name: str
) -> tuple[dict[str, Any], list[str]]:
    fields = schema.fields(holder)
    spend: dict[str, Any] = {"amount": f"{place}/{name}"}
    beside = [
        n
        for n in fields
        if _PLAIN.fullmatch(n) and words(n) in (["currency"], ["currency", "code"])
    ]
    if len(beside) != 1:
        return spend, []
    spend["currency"] = f"{place}/{beside[0]}"
    if _IN_MINOR_UNITS.search(str(schema.keyword(fields[name], "description"))):
        return spend | {"minor_units": True}, []
    is_whole = schema.keyword(fields[name], "type") == "integer"
    return spend, ["if its amount is in cents, add `minor_units: true` to its `spend`"] * is_whole


def labels_of(document: dict[str, Any], tier: Tier, path: str) -> dict[str, str]:
    """Only ids of customers, payments and the like.

    Calls with the same labels are about the same thing, so a label that all calls share, such as
    the owner's own account, would let one denial hold them all.
    """
    schema, labels = ArgumentSchema(document), dict[str, str]()
    for name, node in document.get("properties", {}).items():
        said = words(name)
        is_id = bool(said) and said[-1] in _IDS
        thing = said[:-1] if is_id else said
        # In a path it is named by its collection, as in /payment_intents/{intent}.
        if found := re.search(rf"([^/]*)/\{{{re.escape(name)}\}}", path):
            thing, is_id = words(found[1]), True
        label = "_".join(thing)
        is_text = schema.keyword(node, "type") == "string" and not schema.keyword(node, "enum")
        # Without `_id`, only a payment's API is likely to mean an id by it.
        is_named = (is_id and schema.keyword(node, "type") == "integer") or (
            is_text and (is_id or tier is Tier.FINANCIAL)
        )
        if label in vocabulary.SUBJECTS and is_named and _PLAIN.fullmatch(name):
            labels.setdefault(label, f"args.{name}")
    return dict(list(labels.items())[:_MAX_LABELS])
