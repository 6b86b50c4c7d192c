"""Placeholders for secrets, so that a manifest can be shared and committed.

An upstream never chooses a variable's name: it could then ask for any of the operator's secrets.
"""

import re
from collections.abc import Iterable, Mapping

from policies.values.errors import Invalid
from tool_registry.importers.drafts import Draft
from tool_registry.manifest_file import literal
from tool_registry.upstreams.http_upstream import HttpUpstream

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_HEADER_VALUE = re.compile(rf"((?i:bearer|basic|token) )?(?:\$\{{({_NAME})\}}|(.*))", re.DOTALL)
_SECRET_NAME = (
    r"[\w-]*(?i:key|token|secret|pass(?:word|wd|phrase)?|pwd|credentials?|auth(?:orization)?)"
)
_SECRET_OPTION = re.compile(rf"-{_SECRET_NAME}")
_SECRET_IN_WORD = re.compile(
    rf"""(?x) (?P<before> {_SECRET_NAME}(?:=|["']?:\ *["']?) | ://[^/:@]*:(?=[^/]*@) )
    (?P<secret> (?<=["'])[^"']+ | (?<=:)[^/]*(?=@) | .+ )
    | (?P<random> (?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{{20,}} )"""
)
_MIN_SECRET = 6
_SECRET_PART = r"(?i)key|token|secret|pass|pwd|credential|auth|pin|_pat$"
# A word, a small number, a path, or a URL with no more than a host.
_PLAIN_SETTING = re.compile(r"[A-Za-z]{1,10}|\d{1,5}|[/~][\w./ -]*|https?://[\w.:-]+/?", re.ASCII)


def without_secrets(text: str) -> str:
    return _SECRET_IN_WORD.sub("", text)


def _of_header(name: str, scheme: str) -> str:
    return f"the {name} header" + (f", after {scheme.strip()}" if scheme else "")


class Variables:
    def __init__(self, draft: Draft, environ: Mapping[str, str], owner: str = "") -> None:
        """They are named after `owner`, or else after the manifest."""
        self._draft, self._environ, self._owner = draft, environ, owner or draft.name
        self._meanings: dict[str, dict[str, int]] = {}
        self._secrets: set[str] = set()

    def placeholder(self, suffix: str, meaning: str) -> str:
        """The same for the same meaning."""
        name = re.sub(r"[^A-Z0-9]+", "_", f"{self._owner}_{suffix}".upper())
        name = name if name[0].isalpha() else f"API_{name}"
        meanings = self._meanings.setdefault(name, {})
        number = meanings.setdefault(meaning, len(meanings) + 1)
        return self._declared(name if number == 1 else f"{name}_{number}", meaning)

    def headers(self, lines: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
        """From `Name: value` lines: the headers to send now, and those to print."""
        sent, printed = {}, {}
        for line in lines:
            name, colon, value = (part.strip() for part in line.partition(":"))
            if not colon or not (parts := _HEADER_VALUE.fullmatch(value)):
                raise Invalid("--header: write it as 'Name: value'")
            scheme, variable, _ = parts.groups("")
            if variable:
                secret, placeholder = self.existing(variable, _of_header(name, scheme))
                sent[name], printed[name] = scheme + secret, scheme + placeholder
            else:
                sent[name], printed[name] = value, self.header(name, value)
        try:
            HttpUpstream(url="http://localhost", headers=sent)
        except ValueError as error:
            raise Invalid(f"--header: {error}") from None
        return sent, printed

    def header(self, name: str, value: str) -> str:
        parts = _HEADER_VALUE.fullmatch(value)
        scheme = (parts and parts[1]) or ""
        self._secrets.add(value.removeprefix(scheme))
        return scheme + self.placeholder(name, _of_header(name, scheme))

    def setting(self, name: str, value: str) -> str:
        """A command's variable. Only what is plainly no secret is printed."""
        if not value or (_PLAIN_SETTING.fullmatch(value) and not re.search(_SECRET_PART, name)):
            return self.word(value)
        self._secrets.add(value)
        own = re.sub(rf"(?i)^{re.escape(self._owner)}_", "", name)
        return self.placeholder(own, f"the command's {name}")

    def existing(self, name: str, meaning: str) -> tuple[str, str]:
        """The value of one that the operator has named, and its placeholder."""
        self._secrets.add(value := self._read(name))
        return value, self._declared(name, meaning)

    def environment(self, settings: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
        """From `NAME` or `NAME=value`: the variables to set now, and those to print."""
        given, printed = {}, {}
        for setting in settings:
            name, equals, value = setting.partition("=")
            if not re.fullmatch(_NAME, name):
                raise Invalid("--env: write it as NAME, or as NAME=value")
            given[name] = value if equals else self._read(name)
            printed[name] = self._declared(name, "passed on to the command")
            self._secrets.add(given[name])
        return given, printed

    def url(self, url: str) -> str:
        """Servers take keys in the query under any name, so no value there is printed."""
        address, mark, query = url.partition("?")
        origin, path = re.split(r"(?<![:/])(?=/|$)", address, maxsplit=1)
        pairs = []
        for name, equals, value in (pair.partition("=") for pair in query.split("&")):
            hidden = self._hidden(value, f"the URL's {name}, percent-encoded") if value else ""
            pairs.append(self.word(name, "the URL") + equals + hidden)
        return origin + self.word(path, "the URL") + mark + "&".join(pairs)

    def command(self, words: list[str]) -> list[str]:
        printed = [literal(words[0])]
        for index, word in enumerate(words[1:], start=1):
            if _SECRET_OPTION.fullmatch(words[index - 1]) and not word.startswith("-"):
                printed.append(self._hidden(word, f"the command's {words[index - 1]}"))
            else:
                printed.append(self.word(word, f"the command's argument {index}"))
        return printed

    def masked(self, text: str) -> str:
        """For what an upstream says back."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= _MIN_SECRET:
                text = text.replace(secret, "[redacted]")
        return text

    def word(self, word: str, place: str = "its settings") -> str:
        printed, end = "", 0
        for found in _SECRET_IN_WORD.finditer(word):
            part = "random" if found["random"] else "secret"
            meaning = f"what looks like a secret in {place}, at character {found.start(part) + 1}"
            printed += literal(word[end : found.start(part)]) + self._hidden(found[part], meaning)
            end = found.end()
        return f"{printed}{literal(word[end:])}"

    def _hidden(self, secret: str, meaning: str) -> str:
        self._secrets.add(secret)
        return self.placeholder("secret", f"{meaning}; admins and the audit log can read it")

    def _declared(self, name: str, meaning: str) -> str:
        self._draft.variables.setdefault(name, meaning)
        return f"${{{name}}}"

    def _read(self, name: str) -> str:
        if name not in self._environ:
            raise Invalid(f"The variable {name} is not set; export it")
        return self._environ[name]
