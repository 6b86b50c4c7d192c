"""`tiergate webhooks`."""

from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.options import comma_lists
from gateway.cli.output import say, table
from gateway.cli.remote import calls_api, limit_option


@click.group()
def webhooks() -> None:
    """Choose where notifications go."""


def _show_new(webhook: Any) -> None:
    say(f"Added {webhook['id']}.")
    if webhook["secret"]:
        say(f"Its signing secret, shown this once: {webhook['secret']}")


@webhooks.command()
@click.argument("url", required=False)
@click.option(
    "--format",
    type=click.Choice(["standard", "slack", "slack_app", "pagerduty"]),
    default="standard",
)
@click.option("--routing-key", help="For pagerduty: the service's integration key.")
@click.option("--channel", help="For slack_app, in place of a URL: the channel's ID.")
@click.option("--event", "events", multiple=True, callback=comma_lists, help="Default: all.")
@click.option("--group", "groups", multiple=True, callback=comma_lists, help="Only for these.")
@click.option("--tier", "tiers", multiple=True, callback=comma_lists, help="Only in these.")
@click.option(
    "--tool", "tools", multiple=True, callback=comma_lists, metavar="GLOB", help="Only of these."
)
@click.option("--max-per-minute", type=click.IntRange(min=1))
@calls_api(_show_new)
def add(api: Client, **fields: Any) -> Any:
    """Send notifications to a URL, or to a Slack channel."""
    return api.post("webhooks", **{n: None if v == [] else v for n, v in fields.items()})


@webhooks.command("list")
@limit_option
@calls_api(
    table(
        id="/id",
        origin="/origin",
        format="/format",
        groups="/groups",
        tiers="/tiers",
        tools="/tools",
        last_delivered="/last_delivered_at",
        last_error="/last_error",
    )
)
def list_webhooks(api: Client, limit: int) -> Any:
    """List webhooks, and how their last deliveries went."""
    return api.page("webhooks", limit=limit)


@webhooks.command()
@click.argument("webhook_id", metavar="ID")
@calls_api(lambda _: say("Queued. `tiergate webhooks list` shows how it went."))
def test(api: Client, webhook_id: str) -> Any:
    """Send a test message."""
    api.post("webhooks", webhook_id, "test")
    return {"id": webhook_id, "queued": True}


@webhooks.command()
@click.argument("webhook_id", metavar="ID")
@calls_api(lambda answer: say(f"{answer['id']} is deleted."))
def delete(api: Client, webhook_id: str) -> Any:
    """Remove a webhook."""
    api.request("DELETE", "webhooks", webhook_id)
    return {"id": webhook_id, "deleted": True}
