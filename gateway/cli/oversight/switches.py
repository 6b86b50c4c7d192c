"""`tiergate agents` and `tiergate project`."""

from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.output import say, table
from gateway.cli.remote import calls_api, limit_option, reason_option


@click.group()
def agents() -> None:
    """See what agents have used, and switch one off."""


@click.group()
def project() -> None:
    """Switch the whole project off or on."""


def _show_switch(switch: Any) -> None:
    say(f"The {switch['kind']} {switch['name']} is {'dis' if switch['disabled'] else 'en'}abled.")


@agents.command("list")
@limit_option
@calls_api(
    table(
        agent="/agent",
        disabled="/disabled",
        calls_today="/calls_today/tiers",
        stopped_runs_today="/stopped_runs_today",
        stopped_runs="/stopped_runs",
    )
)
def list_agents(api: Client, limit: int) -> Any:
    """List agents, with their calls today and how many of their runs were stopped."""
    return api.page("agents", limit=limit)


@agents.command("disable")
@click.argument("subject")
@reason_option
@calls_api(_show_switch)
def disable_agent(api: Client, subject: str, reason: str | None) -> Any:
    """Stop every call of an agent, those in flight too."""
    return api.post("agents", subject, "disable", reason=reason)


@agents.command("enable")
@click.argument("subject")
@reason_option
@calls_api(_show_switch)
def enable_agent(api: Client, subject: str, reason: str | None) -> Any:
    """Let an agent call again."""
    return api.post("agents", subject, "enable", reason=reason)


@project.command("disable")
@reason_option
@calls_api(_show_switch)
def disable_project(api: Client, reason: str | None) -> Any:
    """Stop every call in the project, those in flight too."""
    return api.post("project", "disable", reason=reason)


@project.command("enable")
@reason_option
@calls_api(_show_switch)
def enable_project(api: Client, reason: str | None) -> Any:
    """Let the project's calls go on."""
    return api.post("project", "enable", reason=reason)
