"""`tiergate demo`."""

import os

import click


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks one."
)
def demo(port: int) -> None:
    """Run the gateway with sample tools and a scripted agent, and stay up."""
    from gateway.cli.serving.server import listen, run_gateway

    if os.environ.get("TIERGATE_DATABASE_URL"):
        raise click.ClickException(
            "The demo registers tools, opens escalations and prints an admin's token, "
            "so it runs only on the embedded Postgres. Unset TIERGATE_DATABASE_URL."
        )
    # A log line for each call would drown the story.
    os.environ.setdefault("TIERGATE_LOG_LEVEL", "warning")
    with listen("127.0.0.1", port) as listener:
        from gateway.demo.tour import give_tour

        run_gateway(listener, when_ready=give_tour)
