"""A primary with a synchronous standby, each on a loopback port."""

import asyncio
import signal
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import asyncpg

from gateway.database.binaries import create_postgres_folder, find_binaries, postgres_user
from tests.support.gateway import eventually, free_port
from tests.support.postgres import reachable_folder


class Node:
    def __init__(self, folder, binaries):
        self.folder, self._binaries, self.port, self.process = folder, binaries, free_port(), None
        self.url = f"postgres://tiergate@127.0.0.1:{self.port}/postgres?sslmode=disable"

    def run(self, program, *arguments):
        command = [self._binaries / program, *arguments]
        subprocess.run(command, check=True, capture_output=True, **postgres_user())

    async def start(self):
        place = (
            "-p",
            str(self.port),
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-N",
            "200",
            "--wal_keep_size=256MB",
        )
        self.process = subprocess.Popen(
            [self._binaries / "postgres", "-D", self.folder, *place],
            stderr=subprocess.DEVNULL,
            **postgres_user(),
        )
        await eventually(lambda: self.ask("SELECT 1"), 120)

    async def ask(self, query):
        """None while it is down."""
        try:
            connection = await asyncpg.connect(self.url)
        except (OSError, asyncpg.CannotConnectNowError):
            return None
        try:
            return await connection.fetchval(query)
        finally:
            await connection.close()

    async def set(self, name, value):
        await self.ask(f"ALTER SYSTEM SET {name} = '{value}'")
        await self.ask("SELECT pg_reload_conf()")

    def crash(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()


class Pair:
    def __init__(self, folder):
        binaries = find_binaries(folder)
        self.primary, self.standby = (Node(folder / name, binaries) for name in ("one", "two"))
        # The standby first, as a URL has it after a failover.
        hosts = f"127.0.0.1:{self.standby.port},127.0.0.1:{self.primary.port}"
        self.url = f"postgres://tiergate@{hosts}/postgres?sslmode=disable"

    async def start(self):
        create_postgres_folder(folder := self.primary.folder)
        self.primary.run(
            "initdb", "-U", "tiergate", "-Atrust", "-EUTF8", "--locale=C", "-N", folder
        )
        await self.primary.start()
        await self.add_standby()

    async def add_standby(self):
        """Of the node that is not the primary now, whatever it held."""
        subprocess.run(["rm", "-rf", folder := self.standby.folder], check=True)
        create_postgres_folder(folder)
        source = ("-d", self.primary.url, "--checkpoint=fast", "--no-sync")
        copy = ("pg_basebackup", *source, "--write-recovery-conf", "-D", folder)
        await asyncio.to_thread(self.standby.run, *copy)
        await self.standby.start()
        await self.primary.set("synchronous_standby_names", "*")
        await self.come_into_step()

    async def come_into_step(self):
        in_step = "SELECT (sync_state, state) = ('sync', 'streaming') FROM pg_stat_replication"
        await eventually(lambda: self.primary.ask(in_step), 120)

    async def fail_over(self):
        self.primary.crash()
        self.primary, self.standby = self.standby, self.primary
        await self.primary.set("synchronous_standby_names", "")
        assert await self.primary.ask("SELECT pg_promote(true, 120)")


@asynccontextmanager
async def replicated():
    with reachable_folder() as name:
        pair = Pair(Path(name))
        try:
            await pair.start()
            yield pair
        finally:
            pair.primary.crash()
            pair.standby.crash()
