"""A call, as the loop rules see it."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import Any

from msgspec import Struct

from policies.config.coding_tools import Kind, kind_of, without_asides
from policies.config.effects import ON_A_SCREEN
from policies.config.tiers import WRITES, Tier
from policies.config.tools import Tool
from policies.loops.words import digest, sketch, words_of
from policies.values.names import snake_case

_MAX_VALUES = 256
_PROSE_SPACES = 4
_WORD = re.compile(r"\w+")
_ELEMENT = re.compile(r"@?[a-z]{0,3}\d\w*")
_OPERAND = re.compile(r"/|\w\.\w|\d\S|\S\d")
_WAITING_TOOL = re.compile(r"(?<![a-z])(sleep|wait)(?![a-z])")
_LOOKING_TOOL = re.compile(r"(^|take_|page_|get_|__)(snapshot|screenshot|dom|a11y_tree)$")
_SCROLLS = re.compile(r"scroll|wheel|swipe|^(page|arrow)?_?(up|down)$|^space$", re.IGNORECASE)
_SLEEPS = re.compile(r"sleep[ (]\d")


class _Role(StrEnum):
    """What an argument is for. The value matches the names that say so."""

    # It explains or numbers the call, and changes nothing in what the call does.
    ASIDE = (
        r"(\w+_)?(reason|reasoning|rationale|justification|explanation|thought|nonce)|why|try|"
        r"(attempt|retry|retries|iteration)(_n\w*|_count)?|counter|(request|idempotency)_(id|key)"
    )
    # It points at something by a number that the tool made up, and may make up anew.
    HANDLE = (
        r"bid|ref|uid|pid|handle|(\w+_)?(element|node|session|process|shell|terminal)_id|session"
    )
    RECIPIENT = r"to|recipients?|((to|target|next)_)?agent(_name)?"
    NOTE = r"(\w+_)?(notes?|comments?|remarks?)"
    PROSE = r"(?!.*ids?$).*(text|body|message|msg|subject|title|content|memo|descr|summary).*"
    VALUE = r"(?s:.*)"


_AIMS = {_Role.VALUE, _Role.RECIPIENT, _Role.HANDLE}
_REMARKS = {_Role.ASIDE, _Role.NOTE}


class Action(Struct):
    source: Tool
    tool: str
    # That of a repeatable write is `compute`, so that it is judged by its results.
    tier: Tier
    repeatable: bool
    # A hash of whom it is for, or 0. It keeps one person's calls and answers from another's.
    person: int
    # Equal for twins.
    call: int
    # Less its handles, if it has any.
    words: list[int]
    sketch: bytes
    # The names of its arguments, and their values as text.
    names: list[str]
    values: list[str]
    # It lets time pass.
    waits: bool
    has_handle: bool
    # A plain read needs none of the rest. What it is aimed at: its arguments less their prose.
    target: int = 0
    # It says something to someone.
    addressed: bool = False
    # All that it has besides its target is remarks, which may change while the deed does not.
    remarks: bool = False
    # A coding agent's.
    hooked: bool = False

    def without_remarks(self) -> list[tuple[str, str]]:
        pairs = zip(self.names, self.values, strict=True)
        return [(name, value) for name, value in pairs if _role_of(name) is not _Role.ASIDE]

    @property
    def sees_a_screen(self) -> bool:
        return self.source.effect in ON_A_SCREEN or _is_named(_LOOKING_TOOL, self.tool)

    @property
    def scrolls(self) -> bool:
        return any(map(_SCROLLS.search, (self.tool, *self.values)))

    @property
    def clicks(self) -> bool:
        """It touches something on a screen. Loading a page anew does not."""
        loads = not self.names or "url" in self.names
        return self.repeatable and self.source.effect in ON_A_SCREEN and not loads


def describe_action(
    tool: Tool, arguments: dict[str, Any], fingerprint: str, person: str | None = None
) -> Action:
    apart = digest(person) if person else 0
    names, values = _fields(arguments, fingerprint)
    roles = by_name = list(map(_role_of, names))
    if tool.effect in ON_A_SCREEN:
        roles = [
            _Role.HANDLE if _is_numbered(*each) else role
            for role, *each in zip(roles, names, values, strict=True)
        ]
    text = " ".join(v for role, v in zip(roles, values, strict=True) if role is not _Role.HANDLE)
    words, repeatable = words_of(text), tool.repeats(values)
    by_results = repeatable and tool.tier in (Tier.MUTATION, Tier.ADMIN)
    tier = Tier.COMPUTE if by_results else tool.tier
    action = Action(
        source=tool,
        tool=tool.name,
        tier=tier,
        repeatable=repeatable,
        person=apart,
        call=int(fingerprint[:8], 16) ^ apart,
        words=words,
        sketch=sketch(words),
        names=names,
        values=values,
        waits=tier not in WRITES
        and (_is_named(_WAITING_TOOL, tool.name) or bool(_SLEEPS.search(text, 0, 99))),
        has_handle=_Role.HANDLE in roles,
    )
    if tool.tier is not Tier.READ_ONLY or not _REMARKS.isdisjoint(roles):
        _describe_deed(action, by_name)
    return action


def describe_hooked(
    tool: Tool, arguments: dict[str, Any], fingerprint: str, person: str | None = None
) -> Action:
    """A coding agent's call."""
    action = describe_action(tool, without_asides(tool.name, arguments), fingerprint, person)
    action.hooked = True
    if kind_of(tool.name) is Kind.EDIT:
        # In source code every character matters, so no edit is another one in other words.
        action.target = action.call
    return action


def _is_numbered(name: str, value: str) -> bool:
    """As a screen's elements are, whatever the argument is called."""
    return name in ("id", "index", "target", "element") and _ELEMENT.fullmatch(value) is not None


def _describe_deed(action: Action, by_name: list[_Role]) -> None:
    roles, target, tier = set(), [action.tool], action.tier
    for name, value, role in zip(action.names, action.values, by_name, strict=True):
        if role in _AIMS and value.count(" ", 0, 200) >= _PROSE_SPACES:
            role = _Role.PROSE
        roles.add(role)
        if role in _AIMS:
            target.append(f"{name}={value}")
        elif role is not _Role.ASIDE and tier is Tier.FINANCIAL:
            # "Invoice 12" and "Invoice 13" are two payments, however they are worded.
            target += {word for word in _WORD.findall(value[:1000]) if not word.isalpha()}
        elif role is _Role.PROSE and tier is Tier.COMPUTE:
            target += _operands(value)
    action.target = digest("\0".join(sorted(target))) ^ action.person
    hands_over = _Role.RECIPIENT in roles and not roles <= _AIMS and tier is not Tier.READ_ONLY
    action.addressed = tier is Tier.COMMUNICATION or hands_over
    # A note with nothing to be about is itself the thing written.
    remarked = _Role.ASIDE in roles or {_Role.NOTE, _Role.VALUE} <= roles
    action.remarks = remarked and _Role.PROSE not in roles


def _operands(command: str) -> set[str]:
    """What a command works on, such as paths and numbered things, as opposed to how."""
    if ">" in command or "\n" in command:
        # It carries a text of its own, to be written or run.
        return {command}
    return {part for part in command[:1000].split() if part[0] != "-" and _OPERAND.search(part)}


@lru_cache(maxsize=4096)
def _role_of(name: str) -> _Role:
    return next(role for role in _Role if re.fullmatch(role.value, snake_case(name)))


@lru_cache(maxsize=4096)
def _is_named(pattern: re.Pattern[str], tool: str) -> bool:
    return pattern.search(snake_case(tool)) is not None


def _fields(arguments: dict[str, Any], fingerprint: str) -> tuple[list[str], list[str]]:
    """The nearest name of each value, and the values, from the outside in."""
    queue: list[tuple[str, Any]] = [("", arguments)]
    names, values = [], []
    for name, value in queue:
        if not isinstance(value, (dict, list)):
            names.append(name[:64])
            values.append(str(value))
        elif len(queue) + len(value) > _MAX_VALUES:
            # Left unread, it must not pass for the same as another.
            names.append("")
            values.append(fingerprint)
        elif isinstance(value, dict):
            queue += value.items()
        else:
            queue += [(name, item) for item in value]
    return names, values
