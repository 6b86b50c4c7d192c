"""The life of a gateway process: the port first, then Postgres, then the workers, and back."""

import errno
import gc
import os
import signal
import socket
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import click

from gateway.cli.serving.lean_imports import import_leanly
from policies.values.errors import Invalid

WhenReady = Callable[[str], Coroutine[Any, Any, None]]


class Config(NamedTuple):
    """What `serve` applies at start. `manifests` are by their files."""

    project: str
    manifests: dict[str, Any]
    release: str | None = None
    prune: bool = False


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Invalid(f"Port {port} is taken. Stop what uses it, or pass --port.") from None
        raise Invalid(f"Cannot listen: {error.strerror}. Check --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_gateway(
    listener: socket.socket,
    *,
    workers: int = 1,
    config: Config | None = None,
    migrate: bool = True,
    when_ready: WhenReady | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM.

    `when_ready` is for a single worker. It gets the gateway's URL, runs beside the gateway on
    its event loop, and is cancelled once the gateway has stopped. If it fails, the gateway stops.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _allow_many_connections()
    # Starting makes many objects and little garbage. The app turns collection on again.
    gc.disable()
    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        import_leanly()
        from gateway.cli.local import advertise
        from gateway.cli.serving.preparation import (
            apply_manifests,
            prepare_database,
            sealed_ledger_key,
        )
        from gateway.cli.serving.workers import serve_in_process, serve_in_workers
        from gateway.database.location import database_url
        from gateway.services import LOCAL_URL, SEALED_KEY
        from gateway.settings import load_settings

        settings = load_settings()
        keys = ",".join(settings.secret_keys)
        database = cleanup.enter_context(database_url(settings, own=True))
        # The app reads the environment, in this process or in a worker.
        os.environ.update(TIERGATE_DATABASE_URL=database, TIERGATE_SECRET_KEY=keys)
        prepare_database(database, may_migrate=migrate)
        # So that a worker needs no database to start, and one that dies in an outage is replaced.
        os.environ[SEALED_KEY] = sealed_ledger_key(load_settings())
        if config and config.manifests:
            click.echo(apply_manifests(load_settings(), config))

        host, port = listener.getsockname()[:2]
        url = _url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
        os.environ[LOCAL_URL] = url
        if not settings.database_url:
            cleanup.enter_context(advertise(settings.data_dir, url))
            click.echo(f"The embedded Postgres keeps its data in {settings.data_dir}")

        def announce() -> None:
            click.echo(f"Tiergate is listening on {_url(host, port)}")

        if workers > 1:
            serve_in_workers(listener, workers, announce)
        else:
            serve_in_process(listener, announce, when_ready and (lambda: when_ready(url)))


def _allow_many_connections() -> None:
    """A call in flight takes two sockets, and the usual soft limit is 1,024."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
