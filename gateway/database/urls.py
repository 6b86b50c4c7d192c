"""Reading a Postgres URL as libpq, Prisma and hosted providers write it.

asyncpg reads most of one as libpq does, and sends what it does not know to the server as a
setting. So the rest is translated or dropped here.
"""

import os
import re
import ssl
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from policies.values.errors import Invalid

EXPECTED = (
    "TIERGATE_DATABASE_URL must look like postgres://user:password@host:5432/database, "
    "with any special character in the password percent-encoded."
)
_CONNECT_SECONDS = 5
# How names start that only tune another client.
_IGNORED = (
    *("keepalives", "tcp_user_timeout", "load_balance_hosts", "fallback_application_name"),
    *("sslcompression", "sslsni", "gssdelegation", "client_encoding", "supa"),
    *("connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size"),
    *("max_connection_lifetime", "max_idle_connection_lifetime"),
    *("min_protocol_version", "max_protocol_version"),
)
# To drop one of these would weaken the connection in silence.
_LACKING = {
    "sslidentity": "give sslcert and sslkey, as PEM files",
    "sslcrldir": "give sslcrl, as one file",
    "require_auth": "use sslmode=verify-full",
    "requirepeer": "remove it",
}


@dataclass(frozen=True)
class Target:
    dsn: str
    # What to tell asyncpg beside `dsn`, for each host in order.
    hosts: tuple[dict[str, Any], ...]
    # For each host.
    seconds: float
    schema: str | None
    # Whether a transaction pooler stands there, if the URL says.
    is_pooled: bool | None


def read_url(url: str) -> Target:
    try:
        return _read(url.strip())
    except ValueError:
        # The parser's own message may quote a piece of the password.
        raise Invalid(EXPECTED) from None


def _read(url: str) -> Target:
    address, _, query = url.partition("?")
    if not address.startswith(("postgres://", "postgresql://")):
        raise Invalid(EXPECTED)
    pairs = parse_qsl(query.strip("&"), strict_parsing=True)
    options = {name: value for name, value in pairs if not name.startswith(_IGNORED)}
    for name in options.keys() & _LACKING.keys():
        raise Invalid(f"TIERGATE_DATABASE_URL: {name} is not supported; {_LACKING[name]}.")
    if options.pop("gssencmode", None) == "require":
        raise Invalid("TIERGATE_DATABASE_URL: gssencmode=require is not supported; use sslmode.")
    # The gateway has no use for a server that it cannot write to.
    options["target_session_attrs"] = "any"
    seconds = max(float(options.pop("connect_timeout", 0)), 0) or _CONNECT_SECONDS
    pooled, schema = options.pop("pgbouncer", None), options.pop("schema", None)
    _translate_tls(options)
    hosts = _take_hosts(address, options)
    is_pooled = None if pooled is None else pooled in ("true", "1")
    return Target(f"{address}?{urlencode(options)}", hosts, seconds, schema, is_pooled)


def _take_hosts(address: str, options: dict[str, str]) -> tuple[dict[str, Any], ...]:
    """As in libpq, a parameter wins over the address, and one port serves for all hosts."""
    listed = address.partition("//")[2].partition("/")[0].rpartition("@")[2]
    places = [_place(unquote(each)) for each in listed.split(",")]
    numeric = options.pop("hostaddr", "")
    named = options.pop("host", "") or ("" if places[0][0] else numeric)
    hosts = [_place(each) for each in named.split(",")] if named else places
    ports = options.pop("port", ",".join(port for _, port in places)).split(",")
    if len(ports) == 1:
        ports *= len(hosts)
    return tuple(
        {"host": name or None, "port": int(own or port or 0) or None}
        for (name, own), port in zip(hosts, ports, strict=True)
    )


def _place(text: str) -> tuple[str, str]:
    """A host and its port. A socket's folder, or an IPv6 address with no brackets, has none."""
    found = re.fullmatch(r"\[(.*)\](?::(.*))?|([^/:]*):([^:]*)", text)
    return (found[1] or found[3], found[2] or found[4] or "") if found else (text, "")


def _translate_tls(options: dict[str, str]) -> None:
    # `sslaccept` is Prisma's, for which `sslcert` is the server's authority and not the client's.
    accepts = options.pop("sslaccept", None)
    if accepts and "sslcert" in options:
        options.setdefault("sslrootcert", options.pop("sslcert"))
    binding = options.pop("channel_binding", "prefer")
    if binding not in ("disable", "prefer", "require"):
        raise Invalid("TIERGATE_DATABASE_URL: channel_binding must be disable, prefer or require.")
    # asyncpg lacks channel binding. Checking the certificate also keeps out a man in the middle.
    if binding == "require" or accepts == "strict":
        options["sslmode"] = "verify-full"
        options.setdefault("sslrootcert", os.environ.get("PGSSLROOTCERT", "system"))
    if options.get("sslrootcert") == "system":
        options |= {"sslmode": "verify-full", "sslrootcert": _system_roots()}


def _system_roots() -> str:
    if roots := ssl.get_default_verify_paths().cafile:
        return roots
    raise Invalid("This system has no root certificates. Add sslrootcert=FILE to the database URL.")
