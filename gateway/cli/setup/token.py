"""`tiergate token`."""

import click

from gateway.cli.options import comma_lists, duration, project_option
from policies.access.principals import Principal, Role
from policies.config.tiers import parse_tier
from policies.values.errors import Invalid


@click.command()
@click.option("--subject", required=True, help="Who the token stands for.")
@click.option(
    "--role", "roles", multiple=True, required=True, callback=comma_lists, help=", ".join(Role)
)
@project_option(help="The only project that it reaches.")
@click.option(
    "--tier",
    "tiers",
    multiple=True,
    callback=comma_lists,
    help="Tiers that it may call, or as an approver decide on.  "
    "[default: all, but it may not call financial and admin]",
)
@click.option(
    "--tool",
    "tools",
    multiple=True,
    callback=comma_lists,
    metavar="GLOB",
    help="Tools that it may call, or as an approver decide on.  [default: all]",
)
@click.option(
    "--group", "groups", multiple=True, callback=comma_lists, help="Groups that it belongs to."
)
@click.option("--profile", help="The profile of its runs.")
@click.option("--run", help="Bind it to this run. Only for the role agent alone.")
@click.option("--on-behalf-of", help="The person it acts for, who may not approve its calls.")
@click.option("--ttl", type=duration, default="30d", show_default=True, help="How long it lasts.")
def token(
    subject: str,
    roles: list[str],
    project: str,
    tiers: list[str],
    tools: list[str],
    groups: list[str],
    profile: str | None,
    run: str | None,
    on_behalf_of: str | None,
    ttl: float,
) -> None:
    """Print a token. Needs the key, not a running gateway.

    --role, --tier, --tool and --group may be repeated, or take a comma-separated list.
    """
    from gateway.auth.tokens import Tokens
    from gateway.settings import load_settings

    principal = Principal(
        sub=subject,
        roles=frozenset(map(_parse_role, roles)),
        project=project,
        tiers=frozenset(map(parse_tier, tiers)) or None,
        tools=tuple(tools) or None,
        profile=profile,
        run=run,
        on_behalf_of=on_behalf_of,
        groups=tuple(groups),
    )
    click.echo(Tokens(load_settings().secret_keys).issue(principal, ttl))


def _parse_role(name: str) -> Role:
    try:
        return Role(name.lower())
    except ValueError:
        raise Invalid(f"Unknown role {name!r}; the roles are {', '.join(Role)}") from None
