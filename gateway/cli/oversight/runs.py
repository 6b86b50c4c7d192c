"""`tiergate runs`."""

from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.options import target_project_option
from gateway.cli.output import say_json, table
from gateway.cli.oversight.run_report import show_run, show_state
from gateway.cli.remote import calls_api, limit_option, reason_option
from policies.state.runs import RunState


@click.group()
def runs() -> None:
    """Read, extend, end and export agents' runs."""


@runs.command("list")
@click.option("--state", type=click.Choice([*map(str, RunState)]))
@click.option("--agent", help="A subject that opened the run, or was added to it.")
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
@calls_api(show_run)
def show(api: Client, run_id: str) -> Any:
    """Show why a run is where it is, what it used, and the steps that repeat."""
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
@calls_api(show_state)
def close(api: Client, run_id: str, outcome: str | None) -> Any:
    """End a run. Its held calls can still be approved."""
    return api.post("runs", run_id, "close", outcome=outcome)


@runs.command()
@click.argument("run_id")
@reason_option
@calls_api(show_state)
def kill(api: Client, run_id: str, reason: str | None) -> Any:
    """End a run, cancel its held calls, and cut off those in flight."""
    return api.post("runs", run_id, "kill", reason=reason)


@runs.command()
@click.argument("run_id")
@click.option("--calls", "max_calls", type=click.IntRange(min=1))
@click.option("--seconds", "max_seconds", type=click.IntRange(min=1))
@click.option("--tokens", "max_tokens", type=click.IntRange(min=1))
@click.option("--cost-usd", "max_cost_usd", metavar="AMOUNT")
@click.option(
    "--tier",
    "tiers",
    type=(str, click.IntRange(min=1)),
    multiple=True,
    metavar="TIER CALLS",
    help="Add to a tier's call limit.",
)
@reason_option
@calls_api(show_state)
def extend(api: Client, run_id: str, tiers: list[tuple[str, int]], **more: Any) -> Any:
    """Add to a run's budget. An approver's extension also resumes a run that looped."""
    limits = {tier: {"max_calls_per_run": calls} for tier, calls in tiers}
    if not limits and not any(amount for name, amount in more.items() if name != "reason"):
        click.echo("No amount was given, so nothing is added.", err=True)
    return api.post("runs", run_id, "extend", tiers=limits, **more)


@runs.command()
@click.argument("run_ids", nargs=-1, required=True)
@target_project_option
def export(run_ids: tuple[str, ...], project: str | None) -> None:
    """Print runs as the lines of a file for `tiergate replay`."""
    for run_id in run_ids:
        say_json(Client(project).get("runs", run_id, "export"))
