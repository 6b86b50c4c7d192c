"""A way to Postgres on which each round trip takes a millisecond longer."""

import socket
import sys
import threading
import time
from contextlib import suppress


def pump(source, target, delay):
    with suppress(OSError):
        while data := source.recv(2**16):
            if delay:
                time.sleep(delay)
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    port, socket_file = sys.argv[1:]
    listener = socket.create_server(("127.0.0.1", int(port)))
    while True:
        client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        server.connect(socket_file)
        for ends in ((client, server, 0), (server, client, 0.001)):
            threading.Thread(target=pump, args=ends, daemon=True).start()
