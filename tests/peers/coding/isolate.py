"""Run inside a new network namespace: `isolate.py PORT=SOCKET... -- COMMAND...`.

The command gets a loopback and nothing else. Each port there leads to a Unix socket outside.
"""

import asyncio
import fcntl
import socket
import struct
import sys
from contextlib import suppress
from functools import partial

_SET_FLAGS, _UP = 0x8914, 1


async def relay(connect, reader, writer):
    async def copy(source, sink):
        with suppress(OSError):
            while data := await source.read(65536):
                sink.write(data)
        sink.close()

    far_reader, far_writer = await connect()
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


async def main(doors, command):
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    for port, path in (door.split("=", 1) for door in doors):
        outside = partial(asyncio.open_unix_connection, path)
        await asyncio.start_server(partial(relay, outside), "127.0.0.1", int(port))
    return await (await asyncio.create_subprocess_exec(*command)).wait()


if __name__ == "__main__":
    divide = sys.argv.index("--")
    sys.exit(asyncio.run(main(sys.argv[1:divide], sys.argv[divide + 1 :])))
