"""The commands that go straight to the database: `serve`, `migrate` and `reseal`."""

import os
from pathlib import Path

import click

from gateway.cli.options import project_option


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks one."
)
@click.option("--workers", type=click.IntRange(min=1), default=1, show_default=True)
@click.option(
    "--config",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="A manifest to apply at start. Several are applied in order, all or nothing.",
)
@project_option(help="The project that --config is applied to.")
@click.option(
    "--release",
    metavar="NAME",
    help="Apply --config whenever it differs from the last one of this name, as after a rollback.",
)
@click.option("--prune", is_flag=True, help="Remove the tools that --config no longer has.")
@click.option("--no-migrate", is_flag=True, help="Leave the database's schema as it is.")
def serve(
    host: str,
    port: int,
    workers: int,
    config: tuple[Path, ...],
    project: str,
    release: str | None,
    prune: bool,
    no_migrate: bool,
) -> None:
    """Run the gateway, on an embedded Postgres unless TIERGATE_DATABASE_URL is set."""
    from gateway.cli.serving.server import Config, listen, run_gateway
    from tool_registry.manifest_file import read_manifest

    if (release or prune) and not config:
        raise click.UsageError("--release and --prune go with --config")
    with listen(host, port) as listener:
        manifests = {str(path): read_manifest(path, os.environ) for path in config}
        run_gateway(
            listener,
            workers=workers,
            config=Config(project, manifests, release, prune),
            migrate=not no_migrate,
        )


@click.command()
def migrate() -> None:
    """Bring the database's schema up to date, and exit."""
    from gateway.cli.serving.preparation import prepare_database
    from gateway.database.location import database_url
    from gateway.settings import load_settings

    with database_url(load_settings()) as url:
        prepare_database(url, may_migrate=True)
    click.echo("The database is up to date.")


@click.command()
@click.option(
    "--replace-lost-key",
    "replace_lost",
    is_flag=True,
    help="If no key opens the ledger's own, give up what that sealed and counted.",
)
def reseal(replace_lost: bool) -> None:
    """Encrypt every stored secret anew, with the first key in TIERGATE_SECRET_KEY."""
    from gateway.cli.serving.preparation import reseal_secrets
    from gateway.database.location import database_url
    from gateway.settings import load_settings

    settings = load_settings()
    keys = ",".join(settings.secret_keys)
    with database_url(settings) as url:
        results = reseal_secrets(
            settings.model_copy(update={"database_url": url, "secret_key": keys}), replace_lost
        )
    click.echo(f"Tools and webhooks resealed: {sum(results.values())}.")
    if unreadable := [name for name, readable in results.items() if not readable]:
        raise click.ClickException(f"No key reads the secrets of {', '.join(unreadable)}.")
