import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from gateway.database.connection import DATABASE_ERRORS, connect, create_engine, create_pool
from policies.values.errors import Invalid
from tests.support.database_proxy import DatabaseProxy
from tests.support.postgres import PostgresServer


async def fetch(url, query="SELECT 1"):
    connection = await connect(url)
    try:
        return await connection.fetchval(query)
    finally:
        await connection.close()


@pytest.fixture
def certificate(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.now(UTC), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "server.pem").write_bytes(signed.public_bytes(pem) + private)
    return tmp_path / "server.pem"


@pytest.fixture
async def tls_url(postgres, certificate):
    """Postgres behind TLS, as a provider serves it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    sockets = parse_qs(urlsplit(postgres.url).query)["host"][0]

    async def pump(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        await reader.readexactly(8)
        writer.write(b"S")
        try:
            await writer.start_tls(context)
        except OSError:
            return
        inner_reader, inner_writer = await asyncio.open_unix_connection(f"{sockets}/.s.PGSQL.5432")
        await asyncio.gather(pump(reader, inner_writer), pump(inner_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"postgres://tiergate:p%40ss@localhost:{server.sockets[0].getsockname()[1]}/postgres"


async def test_reads_a_url_as_providers_print_it(tls_url):
    url = f"{tls_url}?sslmode=require&channel_binding=prefer&connect_timeout=10&pgbouncer=true"
    engine = create_engine(f"{url}&application_name=billing")
    async with engine.connect() as connection:
        assert await connection.scalar(text("SHOW application_name")) == "billing"
    await engine.dispose()


@pytest.mark.parametrize("query", ["sslmode=require&channel_binding=require", "sslrootcert=system"])
async def test_a_demand_to_authenticate_the_server_is_kept(
    tls_url, certificate, monkeypatch, query
):
    with pytest.raises(ssl.SSLCertVerificationError, match=r"self.signed"):
        await connect(f"{tls_url}?{query}")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert await fetch(f"{tls_url}?{query}") == 1
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        await connect(f"{tls_url.replace('localhost', '127.0.0.1')}?{query}")


@pytest.mark.parametrize(
    "url", ["mysql://me:hunter2@localhost/db", "postgres://me:hunter2/x@localhost/db", "hunter2"]
)
async def test_an_unreadable_url_is_refused_without_its_password(url):
    with pytest.raises(Invalid, match="TIERGATE_DATABASE_URL must look like") as refusal:
        await connect(url)
    assert "hunter2" not in str(refusal.value)


async def test_releasing_a_connection_sends_nothing(postgres):
    async with await create_pool(postgres.url, size=1) as pool:
        pid = await pool.fetchval("SELECT pg_backend_pid()")
        last = await fetch(postgres.url, f"SELECT query FROM pg_stat_activity WHERE pid = {pid}")
    assert last == "SELECT pg_backend_pid()"


@pytest.mark.parametrize(
    ("statement", "is_outage"),
    [
        ("SELECT pg_terminate_backend(pg_backend_pid())", True),
        ("DO $$ BEGIN RAISE disk_full; END $$", True),
        ("SELECT 1 / 0", False),
        ("SELECT missing", False),
    ],
)
async def test_an_outage_is_told_from_a_wrong_statement(postgres, statement, is_outage):
    engine = create_engine(postgres.url)
    with pytest.raises((DBAPIError, *DATABASE_ERRORS)) as failure:
        async with engine.begin() as connection:
            await connection.execute(text(statement))
    await engine.dispose()
    assert isinstance(failure.value, DATABASE_ERRORS) == is_outage


async def test_the_pool_and_the_engine_recover_from_a_crash():
    with PostgresServer() as server:
        pool, engine = await create_pool(server.url, size=1), create_engine(server.url)

        async def read_through_engine():
            async with engine.connect() as connection:
                return await connection.scalar(text("SELECT n FROM kept"))

        await pool.execute("CREATE TABLE kept AS SELECT 7 AS n")
        assert await read_through_engine() == 7
        server.crash()
        with pytest.raises(DATABASE_ERRORS):
            await pool.fetchval("SELECT n FROM kept")
        with pytest.raises(DATABASE_ERRORS):
            await read_through_engine()
        server.start()
        assert await pool.fetchval("SELECT n FROM kept") == await read_through_engine() == 7
        await pool.close()
        await engine.dispose()


class CutAtItsSecondCheck(DatabaseProxy):
    """Each connection answers the question whether it is writable only once."""

    async def _pump(self, reader, writer):
        checks = 0
        while data := await reader.read(2**16):
            if (checks := checks + data.count(b"transaction_read_only")) > 1 and b"SELECT" in data:
                break
            writer.write(data)
        writer.close()


async def test_a_connection_that_replaces_a_dead_one_is_used_as_it_is(postgres):
    async with CutAtItsSecondCheck(await postgres.create_database()) as proxy:
        engine = create_engine(proxy.url)
        for number in range(3):
            async with engine.connect() as connection:
                assert await connection.scalar(text(f"SELECT {number}")) == number
        await engine.dispose()
