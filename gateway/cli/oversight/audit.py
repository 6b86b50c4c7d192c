"""`tiergate audit`."""

from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.output import table
from gateway.cli.remote import calls_api, limit_option


@click.group()
def audit() -> None:
    """Read who decided or changed what."""


@audit.command("list")
@click.option("--actor", help="Only what this subject did.")
@click.option("--action", help="Only this action.")
@click.option("--target", help="Only what was done to this tool, run or escalation.")
@limit_option
@calls_api(table(at="/at", actor="/actor", action="/action", target="/target", detail="/detail"))
def list_entries(api: Client, limit: int, **filters: str | None) -> Any:
    """List the audit log, newest first."""
    return api.page("audit", limit=limit, **filters)
