"""The servers in an MCP client's own settings, in whichever way that client spells them."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import json5

from policies.replies.body import field
from policies.values.documents import parse
from policies.values.errors import Invalid
from policies.values.fingerprints import fingerprint
from tool_registry.importers.drafts import Draft
from tool_registry.importers.mcp_server import COMMANDS_NOTE, Ask, Source, add_server
from tool_registry.importers.variables import Variables
from tool_registry.manifest_file import literal, read_bytes
from tool_registry.upstreams.mcp_upstream import McpUpstream

# Most clients; VS Code's own file, and its settings; Zed; Codex; OpenCode.
_PLACES = (
    *(("mcpServers",), ("servers",), ("mcp", "servers"), ("mcp.servers",)),
    *(("context_servers",), ("mcp_servers",), ("mcp",)),
)
# `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `${input:name}`, `{env:NAME}`, and `$NAME` alone.
_REFERENCE = re.compile(
    r"(?:\$\{(?:env:|input:)?|\{env:)(?P<name>[\w.-]+)(?::-(?P<default>[^}]*))?\}"
    r"|(?<!\S)\$(?P<bare>[A-Z_][A-Z0-9_]*)\Z",
    re.ASCII,
)
_MAX_NAME = 20


def import_config(
    path: Path, ask: Ask, *, name: str | None, environ: Mapping[str, str], must_all_answer: bool
) -> Draft:
    entries = _entries(path)
    draft = Draft(name or f"mcp-{fingerprint(sorted(entries))[:6]}")
    for given, entry in entries.items():
        server = "_".join(re.findall(r"[A-Za-z0-9-]+", given))[:_MAX_NAME] or "server"
        server += f"_{fingerprint(given)[:4]}" * (server in draft.servers)
        if why := _why_left_out(entry):
            draft.skipped[f"the server {given}"] = why
            continue
        try:
            source = _Entry(entry, Variables(draft, environ, server), path, environ).source()
            add_server(draft, source, ask, server, prefixed=True)
        except Invalid as error:
            if must_all_answer:
                raise Invalid(f"The server {given}: {error}") from None
            draft.skipped[f"the server {given}"] = str(error)
    draft.notes += [COMMANDS_NOTE] * any("command" in each for each in draft.servers.values())
    return draft


def _entries(path: Path) -> dict[str, Any]:
    content = read_bytes(path)
    try:
        text = content.decode(json.detect_encoding(content))
        # Editors allow comments and trailing commas in these files.
        document = (
            tomllib.loads(text)
            if path.suffix == ".toml"
            else json5.loads(text, allow_duplicate_keys=False)
        )
    except UnicodeDecodeError as error:
        raise Invalid(f"{path}: {error.reason}; save it as UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{path}: {str(error).replace('<string>:', 'line ')}") from None
    for place in _PLACES:
        if isinstance(found := field(document, *place), dict) and found:
            return found
    raise Invalid(f"{path} names no server under `mcpServers` or `servers`")


def _why_left_out(entry: Any) -> str | None:
    if not isinstance(entry, dict):
        return "its entry is not an object"
    if entry.get("disabled") is True or entry.get("enabled") is False:
        return "it is disabled"
    if "sse" in (entry.get("type"), entry.get("transport")):
        return "it speaks the older HTTP+SSE transport, which the gateway does not"
    return "it is the gateway itself" if entry.get("command") == "tiergate" else None


class _Entry:
    def __init__(
        self, entry: dict[str, Any], variables: Variables, path: Path, environ: Mapping[str, str]
    ) -> None:
        # Zed once had these under `command`.
        inner = entry.get("command")
        self._entry = (
            entry | inner | {"command": inner.get("path")} if isinstance(inner, dict) else entry
        )
        self._variables, self._environ = variables, environ
        folder = path.resolve().parent
        project = folder.parent if folder.name.startswith(".") else folder
        self._built_in = {"workspaceFolder": str(project), "userHome": str(Path.home())}

    def source(self) -> Source:
        entry, variables = self._entry, self._variables
        real: dict[str, Any] = {}
        printed: dict[str, Any] = {}
        if url := self._first(str, "url", "serverUrl", "httpUrl"):
            real["url"], printed["url"] = self._spelt(url, variables.url, then=variables.word)
            headers = self._first(dict[str, str], "headers", "http_headers") or {}
            named = self._first(dict[str, str], "env_http_headers") or {}
            headers |= {header: f"${{{variable}}}" for header, variable in named.items()}
            if token := self._first(str, "bearer_token_env_var"):
                headers |= {"Authorization": f"Bearer ${{{token}}}"}
            self._fill(real, printed, "headers", headers, variables.header)
        elif command := self._first(str | list[str], "command"):
            words = [command] if isinstance(command, str) else command
            words = [*words, *map(str, self._first(list[str | int], "args") or ())]
            pairs = [self._spelt(word, literal, then=variables.word) for word in words]
            real["command"] = [value for value, _ in pairs]
            # A word with a variable is the owner's own way to keep a secret out.
            guessed = variables.command(real["command"])
            printed["command"] = [
                guess if spelt == literal(value) else spelt
                for (value, spelt), guess in zip(pairs, guessed, strict=True)
            ]
            env = self._first(dict[str, str | int | bool], "env", "environment") or {}
            env |= {name: f"${{{name}}}" for name in self._first(list[str], "env_vars") or ()}
            self._fill(real, printed, "env", env, variables.setting)
            if cwd := self._first(str, "cwd"):
                real["cwd"], printed["cwd"] = self._spelt(cwd, literal)
            if "envFile" in entry:
                raise Invalid("its `envFile` is not read; name those variables under `env`")
        else:
            raise Invalid("it has neither `url` nor `command`")
        only = self._first(list[str], "enabled_tools", "includeTools")
        never = self._first(list[str], "disabledTools", "disabled_tools", "excludeTools") or []
        return Source(parse(real, McpUpstream), printed, variables, only, never)

    def _first(self, kind: Any, *keys: str) -> Any:
        key = next((key for key in keys if self._entry.get(key) is not None), None)
        return key and parse(self._entry[key], kind, key)

    def _fill(
        self,
        real: dict[str, Any],
        printed: dict[str, Any],
        key: str,
        values: dict[str, Any],
        hide: Callable[[str, str], str],
    ) -> None:
        for name, value in values.items():
            text = value if isinstance(value, str) else json.dumps(value)
            whole, spelt = self._spelt(text, literal, then=self._variables.word)
            is_written_out = not any(self._variable(found) for found in _REFERENCE.finditer(text))
            real.setdefault(key, {})[name] = whole
            printed.setdefault(key, {})[name] = hide(name, whole) if is_written_out else spelt

    def _spelt(
        self, text: str, first: Callable[[str], str], then: Callable[[str], str] | None = None
    ) -> tuple[str, str]:
        """Its value now, and as a manifest has it. `first` spells a text that has no variable."""
        pieces, names, end = [""], [], 0
        for found in _REFERENCE.finditer(text):
            pieces[-1] += text[end : found.start()]
            if name := self._variable(found):
                names.append(name)
                pieces.append("")
            else:
                pieces[-1] += self._built_in.get(found["name"], found["default"])
            end = found.end()
        pieces[-1] += text[end:]
        if not names:
            return pieces[0], first(pieces[0])
        spell = then or first
        value, spelt = pieces[0], spell(pieces[0])
        for name, piece in zip(names, pieces[1:], strict=True):
            secret, placeholder = self._variables.existing(name, "as your client's settings use it")
            value, spelt = value + secret + piece, spelt + placeholder + spell(piece)
        return value, spelt

    def _variable(self, found: re.Match[str]) -> str | None:
        name = found["name"] or found["bare"]
        if found[0].startswith("${input:"):
            name = re.sub(r"\W", "_", name).upper()
        has_default = found["default"] is not None and not self._environ.get(name)
        return None if name in self._built_in or has_default else name
