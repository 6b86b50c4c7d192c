"""Running the app under uvicorn, in this process or in several."""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import tempfile
from collections.abc import Callable, Coroutine
from typing import Any

import click
import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from gateway.services import WORKERS_FOLDER
from gateway.settings import load_settings
from gateway.wire.http_server import HttpProtocol

_START_SECONDS = 60


def serve_in_process(
    listener: socket.socket,
    announce: Callable[[], None],
    companion: Callable[[], Coroutine[Any, Any, None]] | None,
) -> None:
    failures: list[BaseException] = []

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            announce()
            if companion is None:
                await super().main_loop()
                return
            task = asyncio.create_task(companion())
            task.add_done_callback(self.stop_on_failure)
            await super().main_loop()
            # It ends while the gateway still answers, and nothing cuts into its tidying.
            task.cancel()
            await asyncio.wait([task])

        def stop_on_failure(self, task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                failures.append(error)
                self.should_exit = True

    server = Server(_config())
    # uvicorn raises its signal again once it has drained, and Postgres is still to be stopped.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    server.run([listener])
    if failures:
        raise failures[0]


def serve_in_workers(listener: socket.socket, count: int, announce: Callable[[], None]) -> None:
    class Supervisor(Multiprocess):
        def init_processes(self) -> None:
            # Workers inherit this until they serve, so Ctrl-C cannot break into their imports.
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            super().init_processes()
            signal.signal(signal.SIGINT, handler)
            ready = all(worker.wait_until_ready(_START_SECONDS) for worker in self.processes)
            if ready and not self.signal_queue:
                announce()

    config = _config(workers=count, callback_notify=_stop_if_orphaned, timeout_notify=0)
    gc.enable()
    supervisor = Supervisor(config, [listener])
    with tempfile.TemporaryDirectory(prefix="tiergate-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = os.environ[WORKERS_FOLDER] = folder
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        raise click.ClickException("A worker could not start. The reason is logged above.")


async def _stop_if_orphaned() -> None:
    # Left alone, the workers of a killed supervisor would keep the port for ever.
    supervisor = multiprocessing.parent_process()
    if supervisor and not supervisor.is_alive():
        signal.raise_signal(signal.SIGTERM)


def _config(**options: Any) -> uvicorn.Config:
    settings = load_settings()
    return uvicorn.Config(
        "gateway.app:create_app",
        factory=True,
        lifespan="on",
        ws="none",
        http=HttpProtocol,
        access_log=False,
        server_header=False,
        # Only the console needs a forwarded header, and reads it itself.
        proxy_headers=False,
        log_level="warning",
        log_config=None,
        timeout_graceful_shutdown=settings.drain_seconds,
        timeout_keep_alive=settings.keep_alive_seconds,
        **options,
    )
