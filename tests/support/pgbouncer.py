"""A real PgBouncer in transaction mode, reached over TLS, in front of a test's Postgres."""

import shutil
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from gateway.database.binaries import postgres_user
from tests.support.certificates import Authority
from tests.support.gateway import eventually, free_port, is_listening
from tests.support.postgres import reachable_folder

_CONFIG = """
[databases]
* = host={host} port={server_port} user=tiergate
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
; Few, and taken in turn, so that a client that counts on its session is soon found out.
default_pool_size = 6
server_round_robin = 1
max_client_conn = 500
server_login_retry = 1
client_tls_sslmode = require
client_tls_cert_file = {folder}/pooler.pem
client_tls_key_file = {folder}/pooler.key
"""


@asynccontextmanager
async def through_pgbouncer(database_url):
    """The URL of the same database. It does not say that a pooler stands there."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        pytest.skip("pgbouncer is not installed")
    parts, port = urlsplit(database_url), free_port()

    with reachable_folder() as name:
        folder, host = Path(name), parts.hostname or parse_qs(parts.query)["host"][0]
        authority, config = Authority(folder), folder / "pgbouncer.ini"
        authority.issue("pooler")
        config.write_text(
            _CONFIG.format(host=host, server_port=parts.port or 5432, port=port, folder=folder)
        )
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([program, config], **quiet, **postgres_user()) as process:
            try:
                await eventually(lambda: is_listening(port))
                options = f"sslmode=verify-full&sslrootcert={authority.file}"
                yield f"postgres://tiergate@127.0.0.1:{port}{parts.path}?{options}"
            finally:
                process.kill()
