"""Names for tools, manifests and arguments, from whatever an upstream calls them."""

import re
from collections import Counter
from collections.abc import Container
from pathlib import PurePath

from policies.values.fingerprints import fingerprint
from tool_registry.importers.drafts import Draft, Proposal
from tool_registry.importers.variables import Variables, without_secrets

# Some clients put up to 18 characters before a tool's name, and cut it at 64.
_LENGTH = 46
_MARK = 6


def name_of_url(url: str) -> str:
    """A manifest's name decides what it prunes, so two APIs on one host must not share one."""
    return _slug(without_secrets(url.partition("://")[2].partition("?")[0]))


def name_of_command(command: list[str]) -> str:
    """Many servers start as `npx`, and each needs variables of its own."""
    mark = fingerprint(Variables(Draft("any"), {}).command(command))[:_MARK]
    return f"{_slug(PurePath(command[0]).name)[:_LENGTH]}-{mark}"


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:64].strip("-") or "imported"


def name_tools(tools: list[Proposal], prefix: str) -> None:
    """Every party to a clash is marked, so that the upstream's order decides nothing."""
    start = f"{prefix}_" if prefix and prefix[-1] not in "_-" else prefix
    for tool in tools:
        tool.name = start + _fitted(tool.name, _LENGTH - len(start))
    uses = Counter(tool.name for tool in tools)
    for tool in tools:
        if uses[tool.name] > 1:
            tool.name = marked(tool)


def marked(tool: Proposal) -> str:
    return f"{tool.name[: _LENGTH - _MARK - 1]}_{fingerprint(tool.source)[:_MARK]}"


def argument_name(wire: str, place: str, taken: Container[str]) -> str:
    """One that every model vendor accepts, and that no other argument has."""
    spelt = wire.replace("<", "_before").replace(">", "_after")
    base = spelt if spelt.isidentifier() and spelt.isascii() else _simple(spelt, ".") or "value"
    name = base[:64] if base[:64] not in taken else f"{place}_{base}"[:64]
    count = 1
    while name in taken:
        count += 1
        name = f"{place}_{base}"[:60] + f"_{count}"
    return name


def _fitted(name: str, room: int) -> str:
    """Words go from the middle, since the verb comes first and the object last."""
    name = _simple(name) or "tool"
    parts = re.split(r"(?<=[a-z0-9])(?=[A-Z_-])", name)
    while len(name) > room and len(parts) > 2:
        del parts[len(parts) // 2]
        name = "".join(parts)
    return name[:room]


def _simple(text: str, also: str = "") -> str:
    return "_".join(re.findall(rf"[A-Za-z0-9_{also}-]+", text))
