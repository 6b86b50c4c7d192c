"""A loopback proxy in front of Postgres, which can stall, cut, or lose a commit's answer."""

import asyncio
import re
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

# The answer to a COMMIT, or to a write that was a whole transaction and leaves the session idle.
_COMMITTED = re.compile(rb"C\0\0\0\x0bCOMMIT\0|ledger writtenC.*Z\0\0\0\x05I", re.DOTALL)


class DatabaseProxy:
    def __init__(self, database_url, port_now=None):
        """`port_now()` gives a loopback port to lead to, in place of the URL's socket."""
        self._parts, self._port_now = urlsplit(database_url), port_now
        self._connections = set()
        # How many of the coming commits go through unacknowledged.
        self.commits_to_lose = 0
        self.commits_to_pass = 0
        self.refusing = False
        self.refuse_after_loss = False
        # While it is clear, bytes wait here, and arrive late.
        self.flowing = asyncio.Event()
        self.flowing.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        port = self._server.sockets[0].getsockname()[1]
        user = self._parts.username or parse_qs(self._parts.query)["user"][0]
        self.url = f"postgres://{user}@127.0.0.1:{port}{self._parts.path}?sslmode=disable"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.flowing.set()
        self.cut()
        # Or they would be cancelled with the loop, which prints each as an error.
        await asyncio.sleep(0.01)

    def cut(self):
        for connection in self._connections:
            connection.close()

    async def _serve(self, from_client, to_client):
        if self.refusing:
            to_client.close()
            return
        try:
            from_server, to_server = await self._dial()
        except OSError:
            to_client.close()
            return
        self._connections |= {to_client, to_server}
        await asyncio.gather(self._pump(from_client, to_server), self._pump(from_server, to_client))
        self._connections -= {to_client, to_server}

    def _dial(self):
        if self._port_now:
            return asyncio.open_connection("127.0.0.1", self._port_now())
        return asyncio.open_unix_connection(
            f"{parse_qs(self._parts.query)['host'][0]}/.s.PGSQL.5432"
        )

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                await self.flowing.wait()
                if writer.is_closing() or (_COMMITTED.search(data) and self._loses_commit()):
                    break
                writer.write(data)
        writer.close()

    def _loses_commit(self):
        if self.commits_to_pass:
            self.commits_to_pass -= 1
            return False
        if not self.commits_to_lose:
            return False
        self.commits_to_lose -= 1
        if self.refuse_after_loss:
            self.refusing = True
            self.cut()
        return True
