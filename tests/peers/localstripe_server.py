"""localstripe on loopback, at the port that it is given, with its data in memory only.

Its own command listens on every interface, and all its instances write to one file.
"""

import sys

from aiohttp import web
from localstripe.resources import Store
from localstripe.server import app

if __name__ == "__main__":
    Store.dump_to_disk = lambda _: None
    web.run_app(
        app, host="127.0.0.1", port=int(sys.argv[1]), backlog=1024, shutdown_timeout=0.1, print=None
    )
