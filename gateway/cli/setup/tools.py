"""`tiergate tools`."""

import sys
from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.output import say, show_fields, table
from gateway.cli.remote import calls_api, limit_option, reason_option


@click.group()
def tools() -> None:
    """Read, remove and quarantine tools. `tiergate apply` registers them."""


@tools.command("list")
@calls_api(
    table(
        name="/name",
        tier="/tier",
        version="/version",
        disabled="/disabled",
        description="/description",
    )
)
def list_tools(api: Client) -> Any:
    """List the tools."""
    return api.page("tools", limit=sys.maxsize)


@tools.command()
@click.argument("name")
@calls_api(show_fields)
def show(api: Client, name: str) -> Any:
    """Show a tool's definition and the rules in force."""
    return api.get("tools", name)


@tools.command()
@click.argument("name")
@limit_option
@calls_api(table(version="/version", at="/created_at", by="/created_by", definition="/definition"))
def versions(api: Client, name: str, limit: int) -> Any:
    """List a tool's versions, newest first."""
    return api.page("tools", name, "versions", limit=limit)


@tools.command()
@click.argument("name")
@calls_api(lambda answer: say(f"{answer['name']} is deleted."))
def delete(api: Client, name: str) -> Any:
    """Remove a tool. Its versions are kept."""
    api.request("DELETE", "tools", name)
    return {"name": name, "deleted": True}


@tools.command()
@click.argument("name")
@reason_option
@calls_api(lambda answer: say(f"{answer['name']} is disabled."))
def disable(api: Client, name: str, reason: str | None) -> Any:
    """Quarantine a tool, from the very next call."""
    return api.post("tools", name, "disable", reason=reason)


@tools.command()
@click.argument("name")
@reason_option
@calls_api(lambda answer: say(f"{answer['name']} is enabled."))
def enable(api: Client, name: str, reason: str | None) -> Any:
    """Lift a tool's quarantine."""
    return api.post("tools", name, "enable", reason=reason)
