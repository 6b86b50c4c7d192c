"""`tiergate revocations`."""

from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.output import say, table
from gateway.cli.remote import calls_api, limit_option, reason_option


@click.group()
def revocations() -> None:
    """Revoke tokens before they expire."""


@revocations.command()
@click.option("--token", help="This token, and the run tokens made from it.")
@click.option("--jti", help="The same, by the token's id.")
@click.option("--subject", "sub", help="Every token issued to this subject so far.")
@reason_option
@calls_api(lambda answer: say(f"Revoked {answer['kind']} {answer['value']}."))
def add(api: Client, reason: str | None, **target: str | None) -> Any:
    """Revoke one token, or all of a subject's."""
    if sum(value is not None for value in target.values()) != 1:
        raise click.ClickException("Give exactly one of --token, --jti and --subject.")
    return api.post("revocations", reason=reason, **target)


@revocations.command("list")
@limit_option
@calls_api(table(value="/value", kind="/kind", by="/revoked_by", at="/revoked_at"))
def list_revocations(api: Client, limit: int) -> Any:
    """List revocations, newest first."""
    return api.page("revocations", limit=limit)
