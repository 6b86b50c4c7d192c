"""An upstream's URL, with the placeholders that arguments fill."""

import re
from functools import lru_cache
from urllib.parse import quote, unquote_plus

from msgspec import Struct
from yarl import URL

_URL_PARTS = re.compile(r"(https?://[^/?]*)(.*)", re.IGNORECASE)
_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-f.]*:[0-9a-f:.]+", re.ASCII)
_PLACEHOLDER = re.compile(r"\{([^{}/?&=]+)\}")


class UrlTemplate(Struct, frozen=True):
    origin: str
    # The path and query: one more percent-encoded literal than there are names to go between.
    literals: tuple[str, ...]
    names: tuple[str, ...]
    query_names: tuple[str, ...]

    @property
    def start(self) -> str:
        """Up to its first placeholder, and so all of a URL that has none."""
        return self.origin + self.literals[0]


def quote_literal(text: str) -> str:
    return quote(text, safe="%/?:@!$&'()*+,;=[]")


@lru_cache(maxsize=4096)
def parse_url(url: str) -> UrlTemplate:
    if not url.isprintable() or " " in url or "\\" in url:
        raise ValueError("`url` must have no space, backslash or control character")
    if not (parts := _URL_PARTS.fullmatch(url)):
        raise ValueError("`url` must start with http:// or https://")
    if "#" in url:
        raise ValueError("`url` must have no #fragment; write a literal # as %23")
    origin, target = _parse_origin(parts[1]), "/" + parts[2].removeprefix("/")
    pieces = _PLACEHOLDER.split(target)
    if any("{" in literal or "}" in literal for literal in pieces[::2]):
        raise ValueError("`url` has unbalanced or empty braces; a placeholder looks like {name}")
    query_names = [pair.partition("=")[0] for pair in target.partition("?")[2].split("&") if pair]
    if any("{" in name for name in query_names):
        raise ValueError("`url` can have a placeholder as a query parameter's value, not its name")
    return UrlTemplate(
        origin=origin,
        literals=tuple(map(quote_literal, pieces[::2])),
        names=tuple(pieces[1::2]),
        query_names=tuple(map(unquote_plus, query_names)),
    )


def _parse_origin(text: str) -> str:
    if "@" in text:
        raise ValueError("`url` must have no user or password; put credentials in `headers`")
    if "{" in text or "}" in text:
        raise ValueError("`url` can have a placeholder in its path or query, not its host or port")
    try:
        origin = URL(text).origin()
        if _HOST.fullmatch(origin.raw_host or "") and origin.port:
            return str(origin)
    except ValueError:
        pass
    raise ValueError("`url` has an invalid host or port")
