"""The domains of mail addresses, and the host of a URL.

What sends the mail or fetches the URL has a parser of its own, so whatever two parsers might read
differently is refused. Names come back in lower case, in ASCII (`xn--`) and with no final dot.
"""

import re
import unicodedata
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import urlsplit

MAX_ADDRESSES_LENGTH = 8_000
MAX_ADDRESSES = 200
MAX_URL_LENGTH = 16_000

_HOST = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# Not `%`, `!` or quotes, with which a mail server may be asked to pass the mail on.
_MAILBOX = re.compile(r"[\w.+'&#$*/=?^{}~-]+")
_SEPARATORS = re.compile(r'[@,;:<>()"\\]')
# The header parser takes a time that grows as the square of this count.
_MAX_PUNCTUATION = 1_500


def email_domains(value: str | list[str]) -> list[str]:
    """One domain for each address, in order."""
    texts = [value] if isinstance(value, str) else value
    if len(texts) > MAX_ADDRESSES or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"Mail addresses must be a text, or a list of up to {MAX_ADDRESSES}.")
    whole = "".join(texts)
    if (
        len(whole) > MAX_ADDRESSES_LENGTH
        or whole.count("@") > MAX_ADDRESSES
        or len(re.findall(r"\W", whole)) > _MAX_PUNCTUATION
    ):
        raise ValueError("There are too many mail addresses, or they are too long.")
    try:
        return [domain for text in texts for domain in _domains(text.strip(" ,"))]
    except Exception:  # The parser raises many kinds of error, and they may quote the text.
        raise ValueError("A mail address is malformed, or can be read in two ways.") from None


def url_host(text: str) -> str:
    """The host alone: no port, and no brackets around an IPv6 address."""
    if len(text) > MAX_URL_LENGTH:
        raise ValueError("The URL is too long.")
    try:
        return _host(text)
    except (ValueError, IndexError):
        raise ValueError("The URL has no scheme or host, or can be read in two ways.") from None


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _domains(text: str) -> list[str]:
    from email.errors import NonASCIILocalPartDefect, ObsoleteHeaderDefect
    from email.policy import default
    from email.utils import getaddresses

    if not text:
        return []
    _require(not any(unicodedata.category(each) in ("Cc", "Zl", "Zp") for each in text))
    # Some mailers turn a fullwidth `@` into a plain one.
    _require(unicodedata.normalize("NFKC", text).count("@") == text.count("@"))
    header = default.header_factory("To", text)
    # The dot in `John Q. Public` is an obsolete form.
    harmless = (NonASCIILocalPartDefect, ObsoleteHeaderDefect)
    _require(all(isinstance(defect, harmless) for defect in header.defects))
    addresses = header.addresses
    _require([a.addr_spec for a in addresses] == [a for _, a in getaddresses([text]) if a])
    _require(all(address.addr_spec in text for address in addresses))
    # A name may look like an address, unless decoding it or splitting at commas would free it.
    names = [address.display_name for address in addresses if "@" in address.display_name]
    _require(not names or "=?" not in text)
    _require(all(_SEPARATORS.findall(name) == ["@"] for name in names))
    _require(text.count("@") == str(header).count("@") == len(addresses) + len(names))
    _require(addresses and all(_MAILBOX.fullmatch(address.username) for address in addresses))
    return [_name(address.domain) for address in addresses]


def _host(text: str) -> str:
    from yarl import URL

    _require(text.isprintable() and " " not in text)
    parts = urlsplit(text)
    user, _, place = parts.netloc.rpartition("@")
    _require(parts.scheme and re.fullmatch(r"[\w.~%:+=!$&*,-]*", user, re.ASCII))
    _require(re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[^:\[\]]+)(:[0-9]*)?", place))
    _require(len(place) <= 260 and parts.port == URL(text).explicit_port)
    if place.startswith("["):
        address = IPv6Address(parts.hostname)
        return str(address.ipv4_mapped or address)
    return _name(place.partition(":")[0])


def _name(written: str) -> str:
    from yarl import URL

    _require(len(written) <= 254 and unicodedata.is_normalized("NFKC", written))
    written = written.lower().removesuffix(".")
    name = written if written.isascii() else written.encode("idna").decode()
    _require(_HOST.fullmatch(name))
    if name != written:
        # The two standards for such names differ over some letters, such as `ß`.
        _require(
            name.encode().decode("idna") == written and URL.build(host=written).raw_host == name
        )
    # Resolvers take `0x7f.1` and `2130706433` for addresses. Only four plain numbers pass.
    if re.fullmatch(r"\d+|0x[0-9a-f]*", name.rpartition(".")[2]):
        IPv4Address(name)
    return name
