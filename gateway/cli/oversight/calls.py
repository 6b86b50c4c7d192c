"""`tiergate calls` and `tiergate erase`."""

import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.options import duration
from gateway.cli.output import printable, say, table
from gateway.cli.remote import calls_api, limit_option


@click.group()
def calls() -> None:
    """Find calls, or act on one."""


def _moment(_ctx: click.Context, _param: click.Parameter, text: str | None) -> str | None:
    """A duration means that long ago. The gateway reads anything else."""
    if text and text[-1] in "smhdw":
        with suppress(ValueError, OverflowError):
            return (datetime.now(UTC) - timedelta(seconds=duration(text))).isoformat()
    return text


@calls.command("list")
@click.option("--label", metavar="NAME:VALUE", help="Such as customer:cus_1.")
@click.option("--tool")
@click.option("--agent")
@click.option("--status", help="Such as denied or outcome_unknown.")
@click.option("--rule", help="A rule or a limit that refused or held the call.")
@click.option("--since", callback=_moment, help="A time such as 2026-03-01, or an age such as 7d.")
@click.option("--until", callback=_moment, help="Likewise.")
@limit_option
@calls_api(
    table(
        id="/call_id",
        at="/created_at",
        agent="/agent",
        tool="/tool",
        status="/status",
        money="/money",
        arguments="/arguments",
    )
)
def list_calls(api: Client, limit: int, **filters: str | None) -> Any:
    """List calls across runs, newest first."""
    return api.page("calls", limit=limit, **filters)


@calls.command()
@click.argument("call_id", metavar="ID")
@calls_api(lambda answer: say(f"{answer['call_id']} is withdrawn."))
def withdraw(api: Client, call_id: str) -> Any:
    """Take back a held call. It needs the token of the agent that made it."""
    return api.post("calls", call_id, "withdraw")


def _show_erasure(erasure: Any) -> None:
    say(f"Calls erased: {erasure['erased_calls']:,}.")
    if erasure["searched"]:
        say(f"Other records that lost the value: {erasure['other_mentions']:,}.")
    else:
        say("The value is too short to tell from other text, so it was looked for nowhere else.")
    if erasure["unsettled"]:
        say("These calls have no outcome yet, and were left. Erase again once they have one:")
    for call_id in erasure["unsettled"]:
        say(f"  {call_id}")
    if erasure["kept_in"]:
        say(f"The value is still in: {', '.join(erasure['kept_in'])}.")


@click.command()
@click.argument("label", metavar="NAME:VALUE")
@click.option(
    "--yes", "-y", is_flag=True, help="Do not ask first. Without a terminal it never does."
)
@calls_api(_show_erasure)
def erase(api: Client, label: str, yes: bool) -> Any:
    """Erase the calls that have a label, and its value everywhere. It cannot be undone."""
    if not yes and sys.stdin.isatty():
        click.confirm(f"Erase {printable(label)} for good?", abort=True, err=True)
    erasure = api.post("erasures", label=label)
    if erasure["state"] != "done":
        click.echo(f"{erasure['id']} is under way, and goes on if you stop waiting.", err=True)
    while erasure["state"] != "done":
        time.sleep(1)
        erasure = api.get("erasures", erasure["id"])
    return erasure
