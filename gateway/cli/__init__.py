"""The `tiergate` command. Each command imports its heavy parts when it runs, to start quickly."""

from typing import Any

import click

from gateway.cli.apply import apply
from gateway.cli.audit import audit
from gateway.cli.calls import calls, erase
from gateway.cli.check import check
from gateway.cli.connect import connect
from gateway.cli.demo import demo
from gateway.cli.escalations import escalations
from gateway.cli.grants import grants
from gateway.cli.hooks import hooks
from gateway.cli.importing import importing
from gateway.cli.output import printable
from gateway.cli.policy import policy
from gateway.cli.replay import replay
from gateway.cli.revocations import revocations
from gateway.cli.runs import runs
from gateway.cli.serve import migrate, reseal, serve
from gateway.cli.suggest import suggest
from gateway.cli.switches import agents, project
from gateway.cli.token import token
from gateway.cli.tools import tools
from gateway.cli.webhooks import webhooks
from policies.values.errors import Refused


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refused as refusal:
            raise click.ClickException(printable(str(refusal))) from None


@click.group(
    cls=_Commands,
    commands=[
        *(serve, demo, migrate, reseal, token, connect, check, replay),
        *(importing, suggest, hooks),
        *(apply, tools, policy, runs, calls, erase, escalations, grants),
        *(agents, project, audit, revocations, webhooks),
    ],
)
@click.version_option(package_name="tiergate")
def main() -> None:
    """A gateway for AI agents' tool calls that stops loops and duplicate side effects."""
