"""Our hooks in one settings file of a coding agent, and the private file with their token."""

import json
import os
import re
import shlex
import tempfile
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from gateway.hooks.events import Moment
from gateway.hooks.programs import PROGRAMS
from policies.values.documents import unique_keys
from policies.values.errors import Invalid
from policies.values.names import is_loopback

_TOKENS = ".config/tiergate/hooks"
_HEADER = "Authorization: Bearer "
_OURS = re.compile(rf"curl .*/{re.escape(_TOKENS)}/([\w-]+).* '?(http\S+)/v1/hooks/([^ ']*)")
# For a person to decide on a held call. An agent runs the tool if a hook takes too long, so curl
# gives up first.
_WAIT_SECONDS, _SPARE_SECONDS = 120, 15
_BLOCKED = "Tiergate cannot be reached, so this call is blocked. Stop, and tell the user."


class Installation:
    def __init__(self, agent: str, project_dir: Path | None) -> None:
        self.agent, self.program = agent, PROGRAMS[agent]
        program = self.program
        folder = (project_dir or Path.home()) / program.folder
        if project_dir is None and (moved := os.environ.get(program.folder_variable)):
            folder = Path(moved, program.folder if program.variable_is_home else "").absolute()
        self.settings_file = folder / program.file
        self._token_name = f"{agent}-{sha256(bytes(self.settings_file)).hexdigest()[:12]}"
        self.token_file = Path.home() / _TOKENS / self._token_name
        self._settings = _read(self.settings_file)

    @property
    def url(self) -> str | None:
        return next((found[2] for found in self._installed().values()), None)

    @property
    def token_in_use(self) -> Path:
        """Another than `token_file`, if the settings were moved or copied here."""
        names = (found[1] for found in self._installed().values())
        return self.token_file.with_name(next(names, self._token_name))

    @property
    def token(self) -> str | None:
        if not self.token_in_use.is_file():
            return None
        return self.token_in_use.read_text("utf-8").strip().removeprefix(_HEADER)

    @property
    def mcp_server(self) -> str | None:
        queries = (urlsplit(found[3]).query for found in self._installed().values())
        return dict(parse_qsl(next(queries, ""))).get("mcp")

    def checked(self) -> tuple[str, str]:
        """The URL and the token, unless something keeps the hooks from working."""
        again = f"Run: tiergate hooks install {self.agent}"
        if self.url is None:
            raise Invalid(f"Not installed in {self.settings_file}. {again}")
        if missing := self.program.events.keys() - self._installed().keys():
            raise Invalid(f"{self.settings_file} lacks the hook for {min(missing)}. {again}")
        if self.token is None:
            raise Invalid(f"The token's file, {self.token_in_use}, is missing. {again}")
        if self._settings.get("disableAllHooks") is True:
            raise Invalid(f"`disableAllHooks` in {self.settings_file} turns the hooks off.")
        return self.url, self.token

    def install(self, url: str, token: str, *, fail_open: bool, mcp_server: str | None) -> None:
        options = {"fail": "open" if fail_open else None, "mcp": mcp_server}
        query = urlencode({name: value for name, value in options.items() if value})
        address = f"{url}/v1/hooks/{self.agent}{'?' if query else ''}{query}"
        hooks = self._settings.get("hooks") or {}
        for event, moment in self.program.events.items():
            ours = {"hooks": [self._hook(address, moment, fail_open=fail_open)]}
            # Where it stands already, it stays: Codex trusts a hook by its place.
            if ours not in (groups := hooks.get(event, [])):
                hooks[event] = [*_without_ours(groups), ours]
        _write(self.token_file, f"{_HEADER}{token}\n", private=True)
        self._save(hooks)

    def uninstall(self) -> bool:
        """Whether there were any."""
        if installed := self._installed():
            hooks = self._settings["hooks"]
            for event in installed:
                hooks[event] = _without_ours(hooks[event])
            self._save(
                {event: each for event, each in hooks.items() if each or event not in installed}
            )
        self.token_file.unlink(missing_ok=True)
        return bool(installed)

    def _hook(self, address: str, moment: Moment, *, fail_open: bool) -> dict[str, Any]:
        wait = _WAIT_SECONDS if moment is Moment.BEFORE else 0
        command = (
            # -q leaves .curlrc unread. A redirect must fail, or it would pass for an answer.
            f"curl -q -sSfL --max-redirs 0 --connect-timeout 5 --max-time {wait + _SPARE_SECONDS}"
            + (" --noproxy '*'" if is_loopback(urlsplit(address).hostname) else "")
            + f' -H @"$HOME/{_TOKENS}/{self._token_name}"'
            + f" -H 'Content-Type: application/json' -H 'Expect:' -H 'Prefer: wait={wait}'"
            + f" --data-binary @- {shlex.quote(address)}"
        )
        blocks = moment is Moment.BEFORE and not fail_open
        otherwise = f"{{ echo '{_BLOCKED}' >&2; exit 2; }}" if blocks else "echo '{}'"
        timeout = (wait + 2 * _SPARE_SECONDS) * self.program.timeout_units_a_second
        return {"type": "command", "command": f"{command} || {otherwise}", "timeout": timeout}

    def _installed(self) -> dict[str, re.Match[str]]:
        return {
            event: found
            for event, groups in (self._settings.get("hooks") or {}).items()
            for group in (groups if isinstance(groups, list) else ())
            for found in filter(None, map(_match, _hooks_of(group)))
        }

    def _save(self, hooks: dict[str, Any]) -> None:
        self._settings["hooks"] = hooks
        if not hooks:
            del self._settings["hooks"]
        text = json.dumps(self._settings, indent=2, ensure_ascii=False) + "\n"
        _write(self.settings_file, text, private=False)


def _match(hook: Any) -> re.Match[str] | None:
    return _OURS.match(str(hook.get("command"))) if isinstance(hook, dict) else None


def _hooks_of(group: Any) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        others = [hook for hook in _hooks_of(group) if not _match(hook)]
        if others == _hooks_of(group):
            kept.append(group)
        elif others:
            kept.append(group | {"hooks": others})
    return kept


def _read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text("utf-8-sig")
        settings = json.loads(text if text.strip() else "{}", object_pairs_hook=unique_keys)
        if not isinstance(settings, dict) or not isinstance(settings.get("hooks") or {}, dict):
            raise Invalid("it must hold an object, and so must its `hooks`")
        known = (event for program in PROGRAMS.values() for event in program.events)
        for event in known:
            if not isinstance((settings.get("hooks") or {}).get(event, []), list):
                raise Invalid(f"`hooks.{event}` must be a list")
    except FileNotFoundError:
        return {}
    except json.JSONDecodeError as error:
        cause = f"it is not plain JSON, with no comments or trailing commas: {error}"
        raise Invalid(f"{path} was left alone, since {cause}") from None
    except (OSError, ValueError, RecursionError, Invalid) as error:
        raise Invalid(f"{path} was left alone: {error}") from None
    return settings


def _write(path: Path, text: str, *, private: bool) -> None:
    """Whole or not at all, through any link, and with the permissions that it had."""
    path = path.resolve()
    try:
        path.parent.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            # A lone surrogate goes back as the escape that it was.
            draft.write_text(text, "utf-8", errors="backslashreplace")
            if private or path.exists():
                draft.chmod(0o600 if private else path.stat().st_mode)
            draft.replace(path)
    except OSError as error:
        raise Invalid(f"Cannot write {path}: {error.strerror}") from None
