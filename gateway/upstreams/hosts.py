"""Which hosts an operator lets tools reach.

In order: a `deny` entry refuses; a link-local or cloud metadata address is refused unless an
`allow` entry lies inside that range; and if there is an `allow` list, the host must be on it,
by its name or by its address.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from yarl import URL

from policies.values.errors import Invalid

Address = IPv4Address | IPv6Address

_NAME_ENTRY = re.compile(r"(\*\.)?([\w-]+\.)*[\w-]*[a-z][\w-]*")
_NUMERIC_HOST = re.compile(r"[\d.]+|.*:.*")
_CARRY_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_METADATA = (
    ip_network("169.254.0.0/16"),
    ip_network("fe80::/10"),
    ip_network("100.100.100.200"),  # Alibaba
    ip_network("168.63.129.16"),  # Azure
    ip_network("192.0.0.192"),  # Oracle
    ip_network("fd00:ec2::/32"),  # AWS
    ip_network("fd20:ce::254"),  # Google
)


class HostRules:
    def __init__(self, allow: Sequence[str] = (), deny: Sequence[str] = ()) -> None:
        self._allow = _Entries(allow)
        self._deny = _Entries(deny)
        self._restricted = bool(allow)
        self.refusal = lru_cache(4096)(self._refusal)

    def check_url(self, url: str) -> None:
        """Refuse a URL whose host is denied whatever it resolves to."""
        try:
            host = URL(url).raw_host
        except (ValueError, IndexError):  # yarl raises the second for `//[:2]:@`.
            host = None
        if not host:
            raise Invalid("The upstream's URL has no valid host")
        if reason := self.refusal(host):
            raise Invalid(f"The upstream host {host} is not allowed: {reason}")

    def refusal_by_addresses(self, host: str, addresses: Sequence[str]) -> str | None:
        """For a host that a proxy will dial, at any of these addresses or at one unknown here."""
        if (
            self._restricted
            and not addresses
            and not self._allow.has_name(host.lower().rstrip("."))
        ):
            return "it is not on the operator's allow list by name, and has no address here"
        return next(filter(None, (self.refusal(host, address) for address in addresses)), None)

    def _refusal(self, host: str, resolved: str | None = None) -> str | None:
        """Why `host` may not be reached at the address `resolved`, or at any if none is given."""
        name = host.lower().rstrip(".")
        if resolved is None and _NUMERIC_HOST.fullmatch(name):
            resolved = name
        try:
            address = None if resolved is None else _destination(resolved)
        except ValueError:
            return "its address is not written in standard form"

        if self._deny.has_name(name) or (address and self._deny.has_address(address)):
            return "it is on the operator's deny list"
        if address and self._is_guarded(address):
            return "it is a link-local or cloud metadata address"
        if not self._restricted or self._allow.has_name(name):
            return None
        may_be_listed = self._allow.has_address(address) if address else self._allow.networks
        return None if may_be_listed else "it is not on the operator's allow list"

    def _is_guarded(self, address: Address) -> bool:
        # A wide entry such as 0.0.0.0/0 is not a decision to expose the metadata service.
        return any(
            address in guarded
            and not any(
                address in allowed and allowed.prefixlen >= guarded.prefixlen
                for allowed in self._allow.networks
            )
            for guarded in _METADATA
        )


class _Entries:
    def __init__(self, entries: Sequence[str]) -> None:
        self.networks: list[IPv4Network | IPv6Network] = []
        self._names: set[str] = set()
        self._suffixes: tuple[str, ...] = ()
        for entry in entries:
            text = entry.strip().lower().rstrip(".")
            try:
                self._add(text)
            except ValueError:
                raise ValueError(
                    f"{entry!r} is not a host name, a *.suffix, an address or a CIDR range"
                ) from None

    def _add(self, text: str) -> None:
        if not _NAME_ENTRY.fullmatch(text):
            self.networks.append(ip_network(text if "/" in text else _destination(text)))
            return
        name = URL.build(host=text.removeprefix("*.")).raw_host or ""
        if text.startswith("*."):
            self._suffixes += (f".{name}",)
        else:
            self._names.add(name)

    def has_name(self, name: str) -> bool:
        return name in self._names or name.endswith(self._suffixes)

    def has_address(self, address: Address) -> bool:
        return any(address in network for network in self.networks)


def _destination(text: str) -> Address:
    """The address that a connection to `text` really reaches."""
    address = ip_address(text.partition("%")[0])
    if any(address in network for network in _CARRY_IPV4):
        address = IPv4Address(address.packed[-4:])
    if address.is_unspecified:
        return ip_address("127.0.0.1" if address.version == 4 else "::1")
    return address
