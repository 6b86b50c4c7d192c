"""What a tool does, as far as its name and the names of its arguments tell."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache

from policies.expressions.sql import sql_kind
from policies.values.names import snake_case


class Effect(StrEnum):
    OTHER = "other"
    # It makes a thing, adds to one, gives one a value, or puts one in a state.
    CREATE = "create"
    ADD = "add"
    SET = "set"
    SWITCH = "switch"
    # It takes SQL, which may only read.
    QUERY = "query"
    # These do something new each time: a command, a step on a screen, and a key, scroll or undo.
    COMMAND = "command"
    CLICK = "click"
    NUDGE = "nudge"


REPEATING = frozenset({Effect.COMMAND, Effect.CLICK, Effect.NUDGE})
ON_A_SCREEN = frozenset({Effect.CLICK, Effect.NUDGE})

_PARTS = "element button text form field input option page tab screen window"
_POINTERS = "@bid @ref @uid @selector @xpath @locator @element @coordinate"
_PROGRAMS = "command commands cmd script code cell test tests python javascript js build process"
_SHELL_OPTIONS = re.compile(
    r".*(timeout|time_ms|cwd|dir|directory|env|background|description|explanation|justification|"
    r"shell|login|restart|input|stdin|session|terminal|approval|sandbox|output|risk|args).*"
)
# The first row that fits decides, and it fits if the tool has a word from each of its groups.
# An argument counts as `@name`, and the whole name as `=name`.
_SIGNS = (
    (Effect.COMMAND, "git", "add stage fetch pull push checkout stash"),
    (Effect.CLICK, "new", "tab page", "@url browser =new_tab"),
    (Effect.COMMAND, "stdin"),
    (Effect.SET, "create", "update replace overwrite file"),
    # What these make is a copy of how things stand, so any write is reason for another.
    (Effect.OTHER, "create new make", "deployment snapshot backup build checkpoint commit export"),
    (Effect.CREATE, "create new make register book schedule launch spawn provision duplicate"),
    (Effect.ADD, "add append insert post submit enqueue record track log"),
    (Effect.QUERY, "sql sqlite query @sql @statement"),
    (Effect.QUERY, "db database", "run execute exec"),
    (Effect.SET, "set write update put save edit replace assign upsert patch scale configure"),
    (Effect.SWITCH, "delete remove revoke enable disable lock unlock archive mark rename"),
    (Effect.ADD, "comment"),
    (Effect.OTHER, "rotate publish buy pay order purchase upload deploy campaign"),
    (Effect.OTHER, "payment transaction refund charge invoice transfer card call @currency"),
    (Effect.NUDGE, "scroll swipe wheel undo redo keypress keystroke hotkey keyboard =key"),
    (Effect.NUDGE, "press send", "key keys @key @keys"),
    (Effect.NUDGE, "=page_down =page_up =step_over =step_into =step_out"),
    (Effect.CLICK, "click dblclick tap hover drag navigate goto mouse computer"),
    (Effect.CLICK, "browser playwright puppeteer selenium"),
    (
        Effect.CLICK,
        "press type input fill select check focus switch reload refresh",
        f"{_PARTS} {_POINTERS}",
    ),
    (Effect.CLICK, "next previous prev", "page slide"),
    (Effect.CLICK, "=press =type =fill =tab =next =back =go_back =go_forward =reload =load_more"),
    (Effect.COMMAND, "bash sh zsh powershell repl interpreter pytest npm toggle =shell =terminal"),
    (Effect.COMMAND, "@command_alone"),
    (Effect.COMMAND, "shell terminal ssh cli", "@command @cmd"),
    (
        Effect.COMMAND,
        "run execute exec eval evaluate start",
        f"{_PROGRAMS} shell terminal @script @code",
    ),
    (Effect.COMMAND, "=run =exec =python"),
    (Effect.SWITCH, "close reopen start stop"),
)
_ROWS = [(effect, [set(group.split()) for group in groups]) for effect, *groups in _SIGNS]

_WRITES = re.compile(r"\b(insert|update|delete|merge|create|drop|alter|truncate)\b", re.IGNORECASE)


def infer_effect(name: str, arguments: Iterable[str]) -> Effect:
    return _infer(name, tuple(arguments))


@lru_cache(maxsize=4096)
def _infer(name: str, arguments: tuple[str, ...]) -> Effect:
    # Less the server's name, as in `mcp__github__create_issue` or `calendar.create_event`.
    own = snake_case(re.split(r"__|\.", name)[-1])
    words = {*own.split("_"), f"={own}", *(f"@{snake_case(each)}" for each in arguments)}
    # With anything else, such as an image or a device, a command is part of a larger deed.
    inputs = {word for word in words if word[:1] == "@" and not _SHELL_OPTIONS.fullmatch(word)}
    if inputs in ({"@command"}, {"@cmd"}):
        words.add("@command_alone")
    return next(
        (effect for effect, groups in _ROWS if all(words & g for g in groups)), Effect.OTHER
    )


def only_reads(texts: Iterable[str]) -> bool:
    """Whether a query's arguments hold a statement that plainly reads, and none that may write."""
    kinds = {text: sql_kind(text) for text in texts if " " in text or "\n" in text}
    return "read" in kinds.values() and not any(
        kind != "read" and _WRITES.search(text) for text, kind in kinds.items()
    )
