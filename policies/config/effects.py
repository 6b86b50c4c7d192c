"""What a tool does, as far as its name and the names of its arguments tell."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache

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
# The first row that fits decides, and it fits if the tool has a word from each of its groups.
# An argument counts as `@name`, and the whole name as `=name`.
_SIGNS = (
    (Effect.COMMAND, "git", "add stage fetch pull push checkout stash"),
    (Effect.CLICK, "new", "tab page", "@url browser =new_tab"),
    (Effect.CREATE, "create new make register book schedule"),
    (Effect.ADD, "add append insert post submit enqueue record track log"),
    (Effect.QUERY, "sql sqlite query @sql @statement"),
    (Effect.SET, "set write update put save edit replace assign upsert patch"),
    (Effect.SWITCH, "delete remove revoke enable disable lock unlock archive mark rename"),
    (Effect.OTHER, "rotate publish buy pay order purchase upload"),
    (Effect.NUDGE, "scroll swipe wheel undo redo keypress keystroke hotkey keyboard =key"),
    (Effect.NUDGE, "press send", "key keys @key @keys"),
    (Effect.CLICK, "click dblclick tap hover drag navigate goto mouse computer"),
    (Effect.CLICK, "browser playwright puppeteer selenium"),
    (
        Effect.CLICK,
        "press type fill select check focus switch reload refresh",
        f"{_PARTS} {_POINTERS}",
    ),
    (Effect.CLICK, "=press =type =fill =tab =next =next_page =back =go_back =go_forward =reload"),
    (Effect.COMMAND, "bash sh zsh powershell repl toggle =shell =terminal @command @cmd"),
    (
        Effect.COMMAND,
        "run execute exec eval evaluate start",
        f"{_PROGRAMS} shell terminal @script @code",
    ),
    (Effect.COMMAND, "=run =exec =python"),
    (Effect.SWITCH, "close reopen"),
)
_ROWS = [(effect, [set(group.split()) for group in groups]) for effect, *groups in _SIGNS]

_READS = re.compile(r"\s*(select|with|show|explain|describe)\b[^;]*;?\s*", re.IGNORECASE)
_WRITES = re.compile(r"\b(insert|update|delete|merge|into|create|nextval|setval)\b", re.IGNORECASE)
# A function may do anything, so only these words may stand before a bracket.
_BEFORE_A_BRACKET = re.compile(r"\b(\w++)[\"`\]]?\s*+\(")
_HARMLESS = re.compile(
    r"select|from|join|on|using|where|having|by|as|in|and|or|not|exists|any|all|over|filter|union|"
    r"when|then|else|distinct|count|sum|avg|min|max|round|abs|cast|coalesce|nullif|ifnull|length|"
    r"lower|upper|trim|substr|substring|concat|now|date\w*|strftime|extract|to_char|rank|"
    r"row_number|group_concat|\w+_agg",
    re.IGNORECASE,
)


def infer_effect(name: str, arguments: Iterable[str]) -> Effect:
    return _infer(name, tuple(arguments))


@lru_cache(maxsize=4096)
def _infer(name: str, arguments: tuple[str, ...]) -> Effect:
    # Less the server's name, as in `mcp__github__create_issue` or `calendar.create_event`.
    own = snake_case(re.split(r"__|\.", name)[-1])
    words = {*own.split("_"), f"={own}", *(f"@{snake_case(each)}" for each in arguments)}
    return next(
        (effect for effect, groups in _ROWS if all(words & g for g in groups)), Effect.OTHER
    )


def only_reads(texts: Iterable[str]) -> bool:
    """Whether a query's arguments hold a statement that plainly reads, and none that may write."""
    texts = list(texts)
    reads = [text for text in texts if _READS.fullmatch(text)]
    called = (word for text in reads for word in _BEFORE_A_BRACKET.findall(text))
    return (
        bool(reads)
        and not any(map(_WRITES.search, texts))
        and all(map(_HARMLESS.fullmatch, called))
    )
