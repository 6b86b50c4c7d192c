"""A real gateway process, and the clock of its database."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp

from gateway.database.connection import connect

SECRET_KEY = "a-key-for-tests-that-is-long-enough-to-pass"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


async def eventually(probe, seconds=30):
    """The first truthy value of `await probe()`. The limit only keeps a failure from hanging."""
    async with asyncio.timeout(seconds):
        while not (value := await probe()):
            await asyncio.sleep(0.05)
    return value


async def answers_ok(url):
    try:
        async with aiohttp.request("GET", url) as response:
            return response.ok
    except aiohttp.ClientError:
        return False


async def is_listening(port):
    try:
        (await asyncio.open_connection("127.0.0.1", port))[1].close()
    except OSError:
        return False
    return True


class Gateway:
    """`tiergate serve`. Keyword arguments are settings, as in `lease_seconds=2`."""

    module = "gateway"
    # Where its code is, if not in this checkout.
    source = None

    def __init__(self, database_url, *arguments, **settings):
        self.database_url, self._arguments = database_url, arguments
        self.settings = {"secret_key": SECRET_KEY, **settings}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    async def __aenter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "log"
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()
        self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    async def start(self):
        settings = {**self.settings, "database_url": self.database_url}
        environment = {k: v for k, v in os.environ.items() if not k.startswith("TIERGATE_")}
        environment |= {f"TIERGATE_{name.upper()}": str(value) for name, value in settings.items()}
        command = [sys.executable, "-m", self.module, "serve", "--port", str(self.port)]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, *self._arguments],
                cwd=self.source,
                env=environment,
                stdout=log,
                stderr=log,
            )
        await eventually(self._is_ready, 90)

    async def stop(self):
        self.thaw()
        self.process.terminate()
        await asyncio.to_thread(self.process.wait, 60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    async def _is_ready(self):
        assert self.process.poll() is None, self.log
        return await answers_ok(f"{self.url}/readyz")


class Clock:
    """Moves the time that every replica on a migrated database reads. It only goes forward."""

    def __init__(self, database_url):
        self._url = database_url

    async def __aenter__(self):
        self.connection = await connect(self._url)
        await self.connection.execute(
            """
            CREATE TABLE test_clock AS SELECT interval '0' AS shift;
            CREATE OR REPLACE FUNCTION tiergate_now() RETURNS timestamptz LANGUAGE sql STABLE
            RETURN statement_timestamp() + (SELECT shift FROM test_clock);
            """
        )
        await self.next_day()
        return self

    async def __aexit__(self, *_):
        await self.connection.close()

    async def now(self):
        return await self.connection.fetchval("SELECT date_part('epoch', tiergate_now())")

    async def advance(self, seconds):
        await self.connection.execute(
            "UPDATE test_clock SET shift = shift + make_interval(secs => $1)", seconds
        )

    async def next_day(self):
        """To just after midnight UTC."""
        await self.advance(86401 - await self.now() % 86400)
