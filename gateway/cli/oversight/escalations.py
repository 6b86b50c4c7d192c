"""`tiergate escalations`."""

from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.options import json_value
from gateway.cli.output import say, show_fields, table
from gateway.cli.remote import calls_api, limit_option, reason_option
from policies.state.escalations import EscalationKind, EscalationState

_WAIT_SECONDS = 30

_id_argument = click.argument("escalation_id", metavar="ID")


@click.group()
def escalations() -> None:
    """Decide the calls that wait for a person."""


def _show_outcome(escalation: Any) -> None:
    if outcome := escalation["outcome"]:
        say("outcome:")
        show_fields({k: outcome[k] for k in ("status", "executed", "message", "result")}, "  ")
    elif escalation["state"] == "approved":
        say(f"No outcome yet. Follow it with: tiergate escalations show {escalation['id']}")


def _show_whole(escalation: Any) -> None:
    show_fields(escalation | {"call_id": None, "call": None, "outcome": None})
    say("call:")
    show_fields(escalation["call"], "  ")
    _show_outcome(escalation)


def _show_decision(escalation: Any) -> None:
    say(f"{escalation['id']} is {escalation['state']}.")
    for need in escalation.get("needs", ()) if escalation["state"] == "pending" else ():
        if need["missing"]:
            say(f"It needs {need['missing']} more from {need['group'] or 'any approver'}.")
    if escalation["state"] == "pending" and escalation.get("revision"):
        say(f"They must approve with --revision {escalation['revision']}.")
    if escalation.get("grant_id"):
        say(f"The grant {escalation['grant_id']} is in force.")
    elif escalation["state"] == "approved" and any(
        v["grant"] for v in escalation.get("approvals", ())
    ):
        say("No grant was made, since the votes did not all name the same one.")
    _show_outcome(escalation)


@escalations.command("list")
@click.option(
    "--state",
    default="pending",
    show_default=True,
    type=click.Choice([*map(str, EscalationState), "all"]),
)
@click.option("--kind", type=click.Choice([*map(str, EscalationKind)]))
@click.option("--run", "run_id", help="Only this run's.")
@limit_option
@calls_api(table(id="/id", kind="/kind", state="/state", agent="/call/agent", tool="/call/tool"))
def list_escalations(api: Client, state: str, limit: int, **filters: str | None) -> Any:
    """List escalations. `show` gives the reason and the exact arguments."""
    return api.page("escalations", limit=limit, state=None if state == "all" else state, **filters)


@escalations.command()
@_id_argument
@calls_api(_show_whole)
def show(api: Client, escalation_id: str) -> Any:
    """Show the exact call, why it was held, and its outcome."""
    return api.get("escalations", escalation_id)


@escalations.command()
@_id_argument
@reason_option
@click.option("--extra-calls", type=click.IntRange(min=0), help="Raise the limit that held it.")
@click.option("--arguments", type=json_value, help="Edit the call, with this JSON merge patch.")
@click.option("--revision", type=int, help="The one that you have read, once it has been edited.")
@click.option(
    "--grant",
    type=json_value,
    help="""Lift these holds for later calls too, as in '{"scope": "run", "seconds": 3600}'.""",
)
@calls_api(_show_decision)
def approve(api: Client, escalation_id: str, **fields: object) -> Any:
    """Vote for the held call. Once all votes are in, it runs, and this waits for its outcome."""
    return api.post("escalations", escalation_id, "approve", wait=_WAIT_SECONDS, **fields)


@escalations.command()
@_id_argument
@click.option("--reason", required=True, help="Why. The agent is told.")
@calls_api(_show_decision)
def deny(api: Client, escalation_id: str, reason: str) -> Any:
    """Refuse the held call."""
    return api.post("escalations", escalation_id, "deny", reason=reason)


@escalations.command()
@_id_argument
@reason_option
@calls_api(_show_decision)
def retry(api: Client, escalation_id: str, reason: str | None) -> Any:
    """Run once more an approved call that failed without effect."""
    return api.post("escalations", escalation_id, "retry", wait=_WAIT_SECONDS, reason=reason)


@escalations.command()
@_id_argument
@click.option("--executed/--not-executed", default=None, help="Whether the call took effect.")
@click.option("--result", type=json_value, help="What the agent is given as its result, in JSON.")
@reason_option
@calls_api(_show_decision)
def resolve(api: Client, escalation_id: str, executed: bool | None, **fields: object) -> Any:
    """Settle an unknown outcome, after checking with the upstream."""
    if executed is None:
        raise click.ClickException("Say what the upstream shows: --executed or --not-executed.")
    return api.post("escalations", escalation_id, "resolve", executed=executed, **fields)
