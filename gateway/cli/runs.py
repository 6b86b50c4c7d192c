"""`tiergate runs`."""

from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.output import say, show_fields, table
from gateway.cli.remote import calls_api, limit_option, reason_option
from policies.runs import RunState


@click.group()
def runs() -> None:
    """Read and end agents' runs."""


def _show_state(run: Any) -> None:
    say(f"The run {run['id']} is {run['state']}.")


@runs.command("list")
@click.option("--state", type=click.Choice([*map(str, RunState)]))
@click.option("--agent", help="The subject that owns the run.")
@limit_option
@calls_api(
    table(
        id="/id",
        state="/state",
        agent="/agent",
        calls="/usage/calls",
        last_call="/last_call_at",
        reason="/reason",
    )
)
def list_runs(api: Client, state: str | None, agent: str | None, limit: int) -> Any:
    """List runs, newest first."""
    return api.page("runs", limit=limit, state=state, agent=agent)


@runs.command()
@click.argument("run_id")
@calls_api(show_fields)
def show(api: Client, run_id: str) -> Any:
    """Show a run's state and usage."""
    return api.get("runs", run_id)


@runs.command()
@click.argument("run_id")
@limit_option
@calls_api(
    table(
        index="/index",
        tool="/tool",
        status="/status",
        executed="/executed",
        arguments="/arguments",
        result="/result",
    )
)
def calls(api: Client, run_id: str, limit: int) -> Any:
    """List a run's calls in order. --json gives arguments and results whole."""
    return api.page("runs", run_id, "calls", limit=limit)


@runs.command()
@click.argument("run_id")
@click.option("--outcome", help="How it ended, kept with the run.")
@calls_api(_show_state)
def close(api: Client, run_id: str, outcome: str | None) -> Any:
    """End a run. Its held calls can still be approved."""
    return api.post("runs", run_id, "close", outcome=outcome)


@runs.command()
@click.argument("run_id")
@reason_option
@calls_api(_show_state)
def kill(api: Client, run_id: str, reason: str | None) -> Any:
    """End a run, and cancel its held calls."""
    return api.post("runs", run_id, "kill", reason=reason)
