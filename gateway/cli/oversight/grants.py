"""`tiergate grants`."""

from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.output import say, table
from gateway.cli.remote import calls_api, limit_option


@click.group()
def grants() -> None:
    """Read and revoke standing approvals. `escalations approve --grant` makes one."""


@grants.command("list")
@limit_option
@calls_api(
    table(
        id="/id",
        tool="/tool",
        scope="/scope",
        agent="/agent",
        used="/used_calls",
        until="/expires_at",
    )
)
def list_grants(api: Client, limit: int) -> Any:
    """List the grants in force."""
    return api.page("grants", limit=limit)


@grants.command()
@click.argument("grant_id", metavar="ID")
@calls_api(lambda answer: say(f"{answer['id']} is revoked."))
def revoke(api: Client, grant_id: str) -> Any:
    """End a grant, from the very next call."""
    api.request("DELETE", "grants", grant_id)
    return {"id": grant_id, "revoked": True}
