"""A manifest on its way to review. Its values are spelt as in the file, with `${VAR}` and `$${`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from policies.values.errors import Refused
from policies.values.json_values import decode_json, encode_json
from tool_registry.definitions import parse_definition
from tool_registry.importers.tiers import TierGuess
from tool_registry.manifest_file import REFERENCE, literal, with_texts

_MAX_DESCRIPTION = 4000
# Within what the API reads by default.
_MAX_DEPTH = 120


@dataclass
class Proposal:
    # What the upstream calls it: `GET /pets/{id}`, or an MCP tool's name.
    source: str
    name: str
    definition: dict[str, Any]
    reason: str
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # `name` goes on to be fitted and prefixed.
        self.own_name = self.name


@dataclass
class Draft:
    name: str
    tools: list[Proposal] = field(default_factory=list)
    # Why each thing that is not among the tools is not, by its source.
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # What each `${VAR}` stands for.
    variables: dict[str, str] = field(default_factory=dict)
    servers: dict[str, Any] = field(default_factory=dict)
    policy: Any = None

    def add(self, tool: Proposal) -> None:
        """Refuses what `tiergate apply` would, since one such tool would stop all the others."""
        tool.definition = decode_json(encode_json(tool.definition), what="it", max_depth=_MAX_DEPTH)
        parse_definition("tool", with_texts(tool.definition, _as_read))
        tool.notes = list(dict.fromkeys(tool.notes))
        self.tools.append(tool)

    def narrow(self, include: tuple[str, ...], exclude: tuple[str, ...]) -> None:
        """A glob goes by a tool's name, by its source, or by the path or name in its source."""

        def fits(glob: str, source: str, *names: str) -> bool:
            return any(
                fnmatchcase(n, glob) for n in (source, source.partition(" ")[2], *names) if n
            )

        def is_taken(*names: str) -> bool:
            is_included = not include or any(fits(glob, *names) for glob in include)
            return is_included and not any(fits(glob, *names) for glob in exclude)

        for glob in (*include, *exclude):
            if not any(fits(glob, tool.source, tool.name, tool.own_name) for tool in self.tools):
                self.notes.append(f"No tool fits {glob}.")
        self.tools = [
            tool for tool in self.tools if is_taken(tool.source, tool.name, tool.own_name)
        ]

    @contextmanager
    def skipping(self, source: str) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            self.skipped[source] = str(error)
        except UnicodeEncodeError:
            self.skipped[source] = "it holds a lone surrogate, which is not text"
        except RecursionError:
            self.skipped[source] = "it is nested too deeply"


def define(
    guess: TierGuess, description: str, upstream: dict[str, Any], **schemas: Any
) -> dict[str, Any]:
    """`upstream` holds placeholders, so its maker escapes it. The rest is escaped here."""
    definition: dict[str, Any] = {"tier": guess.tier.value}
    if guess.creates:
        definition["policy"] = {"dedupe": "strict"}
    if guess.repeatable:
        definition["repeatable"] = True
    if guess.spend:
        # With no threshold at all, every amount would pass unreviewed.
        definition["spend"] = literal(guess.spend) | {"approve_above": 0}
    if guess.labels:
        definition["labels"] = guess.labels
    if description := description.strip():
        definition["description"] = literal(shortened(description, _MAX_DESCRIPTION))
    given = {key: literal(schema) for key, schema in schemas.items() if schema is not None}
    return definition | {"upstream": upstream} | given


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _as_read(text: str) -> str:
    """Near enough for checking: a placeholder's braces would look like a URL's own."""
    return REFERENCE.sub(lambda found: "${" if found[0] == "$${" else "x", text)
