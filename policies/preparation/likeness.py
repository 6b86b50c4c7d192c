"""What a call would do, apart from how it is worded.

Its *likeness* is equal for near twins. Its *subject* is equal for calls about the same thing,
whatever their amounts. Both are guesses from English names, which a tool's `compare` corrects.
"""

import re
from decimal import Decimal
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from typing import Any

from policies.config.effects import Effect
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.expressions.inputs import Path
from policies.values.fingerprints import fingerprint
from policies.values.json_values import MISSING, pointer_tokens
from policies.values.names import snake_case


class _Field(StrEnum):
    """What an argument holds. The value matches the names that say so."""

    # These number the attempt, whatever they hold.
    TRY = (
        r"(x_)?(idempotency|idempotence|dedupe?|deduplication)(_(key|id|token))?|nonce|client_token|"
        r"(attempt|retry|retries|try)(_(n|no|num|number|count|id))?"
    )
    # These do only if their value was made up for it.
    ID = (
        r"(x_|client_)?(request|req|call|tool_call|tool_use|invocation|trace|correlation|span)_"
        r"((uu)?id|key|ref|token)|uuid"
    )
    TIME = (
        r"(client_|request_)?(timestamp|ts)(_(ms|utc|iso))?|(request|client|current)_time|now|"
        r"(requested|sent|submitted|initiated|created|attempted)_at"
    )
    REASON = (
        r"(\w+_)?(reason|justification)(s|_(text|details?|description|message|for_\w+))?|"
        r"(\w+_)?(reasoning|rationale|explanation|memo)|thought|why|purpose"
    )
    # A remark beside a deed, or the very thing that is written.
    NOTE = r"(\w+_)?(notes?|comments?|remarks?)|description"
    PROSE = r"(\w+_)?(text|body|message|msg|subject|title|content|html)"
    AMOUNT = r"(\w+_)?amount(_\w+)?"
    CURRENCY = r"currency(_code)?"
    OTHER = r"(?s:.*)"


_OF_THE_DEED = {_Field.PROSE, _Field.AMOUNT, _Field.CURRENCY, _Field.OTHER}
# A UUID, a long or a short jumble, or `req-2`. People number things as REQ-204 or EXP202600001.
_MADE_UP = re.compile(
    r"(?i:([\w:-]+[-_:])?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12})|"
    r"(?i:([a-z]+[-_])?(?=[a-z]*[0-9]+[a-z])[0-9a-z]{16,})|(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,}|"
    r"(req|request|call|toolu|try|retry|attempt)[-_][\w-]+"
)
# Slack names a message by its time.
_A_MESSAGE = re.compile(r"\d{10}\.\d{6}")
# No two texts of this form are the same number, so "007" and "7" stay apart.
_PLAIN_NUMBER = re.compile(r"0|-?[1-9]\d{0,29}(\.\d{0,29}[1-9])?|-?0\.\d{0,29}[1-9]")
_ANY_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?")
# Past this many values, a list or an object is taken as it is spelt.
_MAX_VALUES = 2000
_TRUTHS = {"true": True, "false": False}


class Deed:
    def __init__(self, tool: Tool, arguments: dict[str, Any], key: bytes) -> None:
        self._tool, self._key, self._values_left = tool, key, _MAX_VALUES
        self._ignored, self._kept = _paths(tool.compare.ignore), _paths(tool.compare.keep)
        self._amounts = tool.spend.paths("amount") if tool.spend else []
        self._currencies = tool.spend.paths("currency") if tool.spend else []
        self._money: list[tuple[Path, Any]] = []
        self._says_more = tool.tier is not Tier.COMMUNICATION or any(
            _field_of(name) is _Field.PROSE for name in islice(arguments, _MAX_VALUES)
        )
        rest = self._plain(arguments, tool.schema.document, (), _Field.OTHER)
        self.subject = fingerprint(tool.name, rest, key=key) if rest else None
        # With nothing else to go by, the id or the note must be what the call is about.
        self._whole = (self.subject, sorted(self._money)) if rest or self._money else arguments

    def likeness(self) -> str:
        return fingerprint(self._tool.name, self._whole, key=self._key)

    def amounts(self) -> dict[str, Decimal]:
        """Each under a digest of its place and of the currencies that are named."""
        currencies = sorted(each for each in self._money if isinstance(each[1], str))
        return {
            fingerprint(path, currencies): Decimal(value).copy_abs()
            for path, value in self._money
            if not isinstance(value, str)
        }

    def _plain(self, value: Any, node: Any, path: Path, field: _Field) -> Any:
        """`value` in its one spelling. An amount or a currency is set apart, and leaves MISSING."""
        if not isinstance(value, (dict, list)):
            value, is_money = self._spelt(value, path, field)
            if is_money:
                self._money.append((path, value))
            return MISSING if is_money else value
        if len(value) > self._values_left:
            return value
        self._values_left -= len(value)
        schema = self._tool.schema
        if isinstance(value, dict):
            return self._plain_fields(value, schema.fields(node), path)
        items = schema.keyword(node, "items")
        plain = [self._plain(v, items, (*path, str(n)), field) for n, v in enumerate(value)]
        return [None if item is MISSING else item for item in plain]

    def _spelt(self, value: Any, path: Path, field: _Field) -> tuple[Any, bool]:
        """A text or a number in its one spelling, and whether it is an amount or a currency."""
        if (field is _Field.CURRENCY or path in self._currencies) and value not in (None, ""):
            return str(value).upper(), True
        is_amount = field is _Field.AMOUNT or path in self._amounts
        if not isinstance(value, str):
            return value, is_amount and type(value) in (int, Decimal)
        if (_ANY_NUMBER if is_amount else _PLAIN_NUMBER).fullmatch(value):
            return Decimal(value), is_amount
        return _TRUTHS.get(value, value), False

    def _plain_fields(self, given: dict[str, Any], fields: dict[str, Any], at: Path) -> Any:
        plain = {}
        for name, value in given.items():
            path, field, node = (*at, name), _field_of(name), fields.get(name)
            if path in self._kept:
                plain[name] = value
            elif not self._is_wording(value, node, path, field):
                value = self._plain(value, node, path, field)
                # To an update, a null or an empty value clears the field.
                is_blank = (
                    not value
                    and value in (None, "", [], {})
                    and self._tool.effect is not Effect.SET
                )
                if value is not MISSING and not is_blank:
                    plain[name] = value
        return plain

    def _is_wording(self, value: Any, node: Any, path: Path, field: _Field) -> bool:
        tool = self._tool
        if self._kept and any(kept[: len(path)] == path for kept in self._kept):
            return False
        if path in self._ignored or (node and self._is_default(value, node, path, field)):
            return True
        if field in _OF_THE_DEED:
            return False
        # Several reasons are still reasons. Any other list or object may hold the deed itself.
        parts = value if field is _Field.REASON and isinstance(value, list) else [value]
        if any(isinstance(part, (dict, list)) for part in parts):
            return False
        # `approve_request` is about its request, and `add_note` about its note. The id of what
        # is only now created names nothing yet.
        is_new = field is _Field.ID and tool.effect is Effect.CREATE
        if _is_named_after(tool.name, path[-1]) and not is_new:
            return False
        if field is _Field.ID:
            return isinstance(value, str) and _MADE_UP.fullmatch(value) is not None
        if field is _Field.TIME:
            return not (isinstance(value, str) and _A_MESSAGE.fullmatch(value))
        if field is _Field.NOTE and tool.tier is not Tier.FINANCIAL:
            writes_text = tool.effect in (Effect.CREATE, Effect.ADD, Effect.SET)
            return tool.tier is Tier.ADMIN or not (writes_text or tool.tier is Tier.COMMUNICATION)
        return field is _Field.TRY or (field in (_Field.REASON, _Field.NOTE) and self._says_more)

    def _is_default(self, value: Any, node: Any, path: Path, field: _Field) -> bool:
        if (default := self._tool.schema.keyword(node, "default")) is None:
            return False
        usual, given = (fingerprint(self._spelt(each, path, field)) for each in (default, value))
        return usual == given


def guess_amounts(tool: Tool, arguments: dict[str, Any]) -> dict[str, Decimal]:
    """For a tool with no `spend` to say what it pays."""
    return {} if tool.spend else Deed(tool, arguments, b"").amounts()


@lru_cache(maxsize=4096)
def _paths(pointers: tuple[str, ...]) -> frozenset[Path]:
    return frozenset(tuple(pointer_tokens(each)) for each in pointers)


@lru_cache(maxsize=4096)
def _field_of(name: str) -> _Field:
    return next(field for field in _Field if re.fullmatch(field.value, snake_case(name[:200])))


@lru_cache(maxsize=4096)
def _is_named_after(tool: str, argument: str) -> bool:
    noun = snake_case(argument).removesuffix("_id").rpartition("_")[2].removesuffix("s")
    return snake_case(tool).removesuffix("s").endswith(f"_{noun}")
