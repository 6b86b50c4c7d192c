"""The `tiergate` command. Each command imports its heavy parts when it runs, to start quickly."""

from typing import Any

import click

from gateway.cli.connect import connect
from gateway.cli.demo import demo
from gateway.cli.hooks import hooks
from gateway.cli.output import printable
from gateway.cli.oversight.audit import audit
from gateway.cli.oversight.calls import calls, erase
from gateway.cli.oversight.escalations import escalations
from gateway.cli.oversight.grants import grants
from gateway.cli.oversight.runs import runs
from gateway.cli.oversight.switches import agents, project
from gateway.cli.serve import migrate, reseal, serve
from gateway.cli.setup.apply import apply
from gateway.cli.setup.check import check
from gateway.cli.setup.importing import importing
from gateway.cli.setup.policy import policy
from gateway.cli.setup.replay import replay
from gateway.cli.setup.revocations import revocations
from gateway.cli.setup.suggest import suggest
from gateway.cli.setup.token import token
from gateway.cli.setup.tools import tools
from gateway.cli.setup.webhooks import webhooks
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
