"""Keeping the values that a tool's `redact` names out of what leaves the gateway."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from policies.values.json_values import MISSING, encode_json, pointer_tokens, resolve_pointer

# A shorter value, such as a card's security code, turns up inside other text by chance. It is
# looked for only as a word of its own.
_SHORTEST_QUOTED = 4
_SHORT_WORD = re.compile(r"(?<!\w)\w{3}(?!\w)")
_NUMBER = re.compile(r"(?<!\w)\d+(\.\d+)?(?!\w)")


def secrets_in(pointers: Iterable[str], *documents: Any) -> set[str]:
    found = (resolve_pointer(document, pointer) for pointer in pointers for document in documents)
    return {text for value in found if value is not MISSING for text in _texts(value)}


def masked(words: str | None, secrets: set[str]) -> str | None:
    """For a note or a message, which may quote a secret and is stored in the clear."""
    if not (words and secrets):
        return words
    return str(_Mask().blank(words, [], secrets, _quotable(secrets)))


class Redactor:
    """Each value keeps one placeholder, so what was equal or different stays so."""

    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}

    def redact(self, pointers: Iterable[str], *documents: Any) -> list[Any]:
        """Blank the pointers in each document, and their values wherever any of them quotes one."""
        texts, paths = secrets_in(pointers, *documents), [pointer_tokens(p) for p in pointers]
        return [self.blank(document, paths, texts, _quotable(texts)) for document in documents]

    def without_numbers(self, text: str) -> str:
        """For words about a secret amount, which a total or another spelling would give away."""
        return _NUMBER.sub(lambda number: self.placeholder(number[0]), text)

    def blank(self, value: Any, paths: list[list[str]], texts: set[str], quoted: list[str]) -> Any:
        if [] in paths:
            return self.placeholder(_text(value))

        def child(key: object, item: Any) -> Any:
            return self.blank(item, [p[1:] for p in paths if p[0] == str(key)], texts, quoted)

        if isinstance(value, dict):
            return {self._unquote(key, quoted): child(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [child(index, item) for index, item in enumerate(value)]
        text = _text(value)
        if text in texts and (isinstance(value, str) or len(text) >= _SHORTEST_QUOTED - 1):
            return self.placeholder(text)
        if not isinstance(value, str):
            return value
        value = self._unquote(value, quoted)
        return _SHORT_WORD.sub(
            lambda word: self.placeholder(word[0]) if word[0] in texts else word[0], value
        )

    def _unquote(self, text: str, quoted: list[str]) -> str:
        for secret in quoted:
            if secret in text:
                text = text.replace(secret, self.placeholder(secret))
        return text

    def placeholder(self, text: str) -> str:
        return self._placeholders.setdefault(text, f"[redacted_{len(self._placeholders) + 1}]")


class _Mask(Redactor):
    def placeholder(self, text: str) -> str:
        return "[redacted]"


def _quotable(texts: set[str]) -> list[str]:
    return sorted((text for text in texts if len(text) >= _SHORTEST_QUOTED), key=len, reverse=True)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else encode_json(value).decode()


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value not in (None, ""):
        yield _text(value)
