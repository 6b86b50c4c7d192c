"""What registering a tool and registering a server have in common."""

import ssl
from importlib.util import find_spec

from policies.values.errors import Invalid
from tool_registry.credentials import MASK
from tool_registry.differences import Difference
from tool_registry.editing.edits import Edit
from tool_registry.tables import ServerRow, ToolRow
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.remotes import Remote, recipients_of, secrets_of, urls_of, with_secrets


def check_owner(row: ToolRow | ServerRow | None, owner: str | None, what: str) -> None:
    if owner and row and row.owner not in (None, owner):
        raise Invalid(
            f"the manifest {row.owner} made this {what}. Give this one another name, "
            "or remove that one first"
        )


def seal_secrets(
    edit: Edit,
    remote: Remote,
    before: Remote | None,
    row: ToolRow | ServerRow | None,
    *,
    where: str,
) -> tuple[str | None, list[Difference]]:
    """Its secrets sealed, and which have changed. `where` is its place in what was sent."""
    _check_destination(edit, remote, where)
    known = (before and row and edit.vault.open(row.sealed_secrets, recipients_of(before))) or {}
    is_same_place = before is not None and recipients_of(before) == recipients_of(remote)
    secrets = secrets_of(remote)
    # A masked value stands for the stored one, but never on the way to another origin.
    for name in (name for name, value in secrets.items() if value == MASK):
        if not (is_same_place and name in known):
            why = "the origin has changed" if name in known else "no stored value can be read"
            raise Invalid(f"{where}{name}: give its real value, since {why}")
        secrets[name] = known[name]
    _check_usable(with_secrets(remote, secrets), where)
    changed = [
        Difference(f"{where}{name}", MASK, f"{MASK} (changed)")
        for name, value in secrets.items()
        if before and name in secrets_of(before) and value != known.get(name)
    ]
    return edit.vault.seal(secrets, recipients_of(remote)), changed


def _check_destination(edit: Edit, remote: Remote, where: str) -> None:
    if isinstance(remote, McpUpstream) and remote.command and not edit.may_name_commands:
        raise Invalid(
            f"{where}command: a program that the gateway starts can be declared only in a "
            "file given to `tiergate serve --config`"
        )
    for place, url in urls_of(remote).items():
        try:
            edit.check_url(url)
        except Invalid as error:
            raise Invalid(f"{where}{place}: {error}") from None


def _check_usable(remote: Remote, where: str) -> None:
    if getattr(remote, "sigv4", None) and find_spec("botocore") is None:
        raise Invalid(f"{where}sigv4: this needs botocore; install the extra, as `tiergate[aws]`")
    try:
        if remote.tls is not None:
            remote.tls.add_to(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    except Invalid as error:
        raise Invalid(f"{where}tls.{error}") from None
