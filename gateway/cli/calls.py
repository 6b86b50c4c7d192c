"""`tiergate calls`."""

from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.output import say
from gateway.cli.remote import calls_api


@click.group()
def calls() -> None:
    """Act on single calls."""


@calls.command()
@click.argument("call_id", metavar="ID")
@calls_api(lambda answer: say(f"{answer['call_id']} is withdrawn."))
def withdraw(api: Client, call_id: str) -> Any:
    """Take back a held call. It needs the token of the agent that made it."""
    return api.post("calls", call_id, "withdraw")
