"""The secrets of a place that the gateway calls, whether a tool names it or `servers` does."""

from typing import Any, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from tool_registry.credentials import MASK, Vault
from tool_registry.upstreams.http_upstream import HttpUpstream
from tool_registry.upstreams.mcp_upstream import McpUpstream

Remote = HttpUpstream | McpUpstream
AnyRemote = TypeVar("AnyRemote", bound=Remote)

# Beside every header and variable.
_SECRET_FIELDS = (
    *(("oauth", "client_secret"), ("tls", "key")),
    *(("sigv4", "secret_access_key"), ("sigv4", "session_token")),
)


def urls_of(remote: Remote) -> dict[str, str]:
    """By their place in it."""
    of_oauth = {f"oauth.{k}": url for k, url in remote.oauth.urls.items()} if remote.oauth else {}
    return ({"url": remote.url} if remote.url else {}) | of_oauth


def recipients_of(remote: Remote) -> str:
    """Who gets its secrets. They never follow it to anyone else."""
    return " ".join([remote.origin, *(remote.oauth.urls.values() if remote.oauth else ())])


def secrets_of(remote: Remote) -> dict[str, str]:
    """By their place in it."""
    found = {f"headers.{name}": value for name, value in remote.headers.items()}
    if isinstance(remote, McpUpstream):
        found |= {f"env.{name}": value for name, value in remote.env.items()}
    for block, name in _SECRET_FIELDS:
        if value := getattr(getattr(remote, block, None), name, None):
            found[f"{block}.{name}"] = value
    return found


def with_secrets(remote: AnyRemote, secrets: dict[str, str]) -> AnyRemote:
    changes: dict[str, Any] = {"headers": {n: secrets[f"headers.{n}"] for n in remote.headers}}
    if isinstance(remote, McpUpstream):
        changes["env"] = {name: secrets[f"env.{name}"] for name in remote.env}
    for block, name in _SECRET_FIELDS:
        if getattr(holder := changes.get(block) or getattr(remote, block, None), name, None):
            changes[block] = replace(cast(Struct, holder), **{name: secrets[f"{block}.{name}"]})
    return replace(remote, **changes)


def masked(remote: AnyRemote) -> AnyRemote:
    return with_secrets(remote, dict.fromkeys(secrets_of(remote), MASK))


def unsealed(remote: AnyRemote, sealed: str | None, vault: Vault) -> AnyRemote | None:
    """None if the key that sealed its secrets is gone."""
    secrets = vault.open(sealed, recipients_of(remote))
    return None if secrets is None else with_secrets(remote, secrets)


def is_personal(remote: Remote) -> bool:
    """Whether it is called under each person's own account."""
    return remote.oauth is not None and remote.oauth.grant == "user"
