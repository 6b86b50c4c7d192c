"""`tiergate hooks`."""

from importlib.resources import files
from pathlib import Path

import click

from gateway.cli.options import target_project_option
from gateway.cli.output import say, show_warnings
from policies.values.errors import Invalid

_agent = click.argument("agent", type=click.Choice(["claude-code", "codex", "gemini-cli"]))
_project_dir = click.option(
    "--project-dir",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="That project's settings, and not your own.",
)
_TRUST = "Codex skips these hooks in silence until you trust them: start it, and type /hooks."


@click.group()
def hooks() -> None:
    """Put Claude Code, Codex or Gemini CLI under the gateway, through its own hooks."""


@hooks.command()
@_agent
@click.option("--url", help="The gateway's.  [default: TIERGATE_URL, or the local gateway's]")
@_project_dir
@click.option("--fail-open", is_flag=True, help="Let tools run while the gateway is down.")
@click.option(
    "--token",
    envvar="TIERGATE_TOKEN",
    show_envvar=True,
    help="An agent's. A local gateway needs none.",
)
@click.option(
    "--mcp-server",
    metavar="NAME",
    help='What the agent calls this gateway\'s /mcp, unless that name has "tiergate" in it.',
)
@target_project_option
def install(
    agent: str,
    url: str | None,
    project_dir: Path | None,
    fail_open: bool,
    token: str | None,
    mcp_server: str | None,
    project: str | None,
) -> None:
    """Add the hooks to the agent's settings, or bring them up to date."""
    from gateway.cli.hooks.access import choose_token, choose_url
    from gateway.cli.hooks.installation import Installation

    place = Installation(agent, project_dir)
    url = choose_url(url, place)
    token = choose_token(token, url, project, place)
    mcp_server = place.mcp_server if mcp_server is None else mcp_server
    place.install(url, token, fail_open=fail_open, mcp_server=mcp_server)
    try:
        place.checked()
    except Invalid as problem:
        return show_warnings([f"the hooks are installed, but {problem}"])
    say(f"{place.program.title} now asks {url} before each tool call, from its next start.")
    say(f"Settings: {place.settings_file}")
    say(f"Token: {place.token_file}")
    say(f"While the gateway is down, its tools {'run unguarded' if fail_open else 'are blocked'}.")
    return say(_TRUST) if agent == "codex" else None


@hooks.command()
@_agent
@_project_dir
def uninstall(agent: str, project_dir: Path | None) -> None:
    """Take the hooks out of the agent's settings, and delete their token."""
    from gateway.cli.hooks.installation import Installation

    place = Installation(agent, project_dir)
    token = place.token_in_use
    say(f"{'Removed from' if place.uninstall() else 'There were none in'} {place.settings_file}.")
    if token.exists():
        say(f"{token} was made for another folder, and is left. Delete it if that one is gone.")


@hooks.command()
@_agent
@_project_dir
def status(agent: str, project_dir: Path | None) -> None:
    """Show whether the hooks are installed, and whether their events arrive."""
    from datetime import datetime

    from gateway.cli.client import Client
    from gateway.cli.hooks.installation import Installation

    place = Installation(agent, project_dir)
    url, token = place.checked()
    say(f"Installed in {place.settings_file}, for {url}.")
    last = Client(None, (url, token)).get("hooks", agent)["last_event_at"]
    if last and datetime.fromisoformat(last).timestamp() >= place.token_in_use.stat().st_mtime:
        return say(f"Events arrive. The last came at {last[:19]}Z.")
    say(f"No event has arrived since they were installed. Give {place.program.title} a prompt.")
    return say(_TRUST) if agent == "codex" else None


@hooks.command()
def policy() -> None:
    """Print a starter policy, to change and give to `tiergate policy patch`."""
    click.echo(files(__package__).joinpath("starter_policy.yaml").read_text("utf-8"), nl=False)
