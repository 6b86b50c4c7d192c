"""A real PgBouncer in transaction mode, reached over TLS, in front of a test's Postgres."""

import shutil
import subprocess
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gateway.database.binaries import postgres_user
from tests.support.gateway import eventually, free_port, is_listening
from tests.support.postgres import reachable_folder

_CONFIG = """
[databases]
* = host={socket_folder} user=tiergate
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
client_tls_sslmode = require
client_tls_cert_file = {folder}/certificate.pem
client_tls_key_file = {folder}/key.pem
"""


def write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=loopback")
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(address, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    return folder / "certificate.pem"


@asynccontextmanager
async def through_pgbouncer(database_url):
    """The URL of the same database."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if program is None:
        pytest.skip("pgbouncer is not installed")
    parts, port = urlsplit(database_url), free_port()

    with reachable_folder() as name:
        folder, socket_folder = Path(name), parse_qs(parts.query)["host"][0]
        certificate, config = write_certificate(folder), folder / "pgbouncer.ini"
        config.write_text(_CONFIG.format(socket_folder=socket_folder, port=port, folder=folder))
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([program, config], **quiet, **postgres_user()) as process:
            try:
                await eventually(lambda: is_listening(port))
                options = f"pgbouncer=true&sslmode=verify-full&sslrootcert={certificate}"
                yield f"postgres://tiergate@127.0.0.1:{port}{parts.path}?{options}"
            finally:
                process.kill()
