"""The `tiergate` command. Each command imports its heavy parts when it runs, to start quickly."""

from typing import Any

import click

from gateway.cli.serve import migrate, serve
from gateway.cli.text import printable
from gateway.cli.token import token
from policies.errors import Refused


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refused as refusal:
            raise click.ClickException(printable(str(refusal))) from None


@click.group(cls=_Commands, commands=[serve, migrate, token])
@click.version_option(package_name="tiergate")
def main() -> None:
    """A gateway for AI agents' tool calls that stops loops and duplicate side effects."""
