import asyncio
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from gateway.database.connection import connect
from gateway.database.embedded import EmbeddedPostgres, start_or_attach
from gateway.settings import is_root
from policies.values.errors import Conflict, Invalid
from tests.support.postgres import reachable_folder

OWNER = """
import pathlib, sys
from gateway.database.embedded import EmbeddedPostgres
with EmbeddedPostgres(pathlib.Path(sys.argv[1])) as url:
    print(url, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def data_dir():
    with reachable_folder() as folder:
        yield Path(folder) / "Application Support" / f"données {'long' * 30}"


def sockets_of(url):
    return Path(parse_qs(urlsplit(url).query)["host"][0])


async def fetch(url, query):
    connection = await connect(url)
    try:
        return await connection.fetchval(query)
    finally:
        await connection.close()


async def test_keeps_its_data_and_leaves_nothing_running(data_dir):
    with EmbeddedPostgres(data_dir) as url:
        await fetch(url, "CREATE TABLE kept AS SELECT 'é' AS word")
    assert not sockets_of(url).exists()
    assert not (data_dir / "postgres" / "postmaster.pid").exists()
    with start_or_attach(data_dir) as url:
        assert await fetch(url, "SELECT word FROM kept") == "é"


async def test_no_other_user_can_reach_it(data_dir):
    with EmbeddedPostgres(data_dir) as url:
        assert await fetch(url, "SHOW listen_addresses") == ""
        assert stat.S_IMODE(sockets_of(url).stat().st_mode) == 0o700


async def test_has_one_owner_and_others_attach(data_dir):
    with EmbeddedPostgres(data_dir) as url:
        with pytest.raises(Conflict, match="Another Tiergate"), EmbeddedPostgres(data_dir):
            pass
        with start_or_attach(data_dir) as attached:
            assert attached == url
        assert await fetch(url, "SELECT 1") == 1


async def test_stops_when_its_owner_is_killed_and_can_start_again_at_once(data_dir):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER, data_dir], **pipes) as owner:
        orphaned = await connect(owner.stdout.readline())
        owner.kill()
    with EmbeddedPostgres(data_dir) as url:
        assert await fetch(url, "SELECT 1") == 1
    await asyncio.sleep(0)
    assert orphaned.is_closed()


def test_a_private_folder_is_never_loosened():
    with reachable_folder() as folder:
        Path(folder).chmod(0o700)
        postgres = EmbeddedPostgres(Path(folder) / "data")
        if is_root():
            with pytest.raises(Invalid, match=f"cannot enter {folder}. Set TIERGATE_DATA_DIR"):
                postgres.__enter__()
        else:
            with postgres:
                pass
        assert stat.S_IMODE(Path(folder).stat().st_mode) == 0o700


def test_a_failure_to_start_points_to_the_log():
    with reachable_folder() as folder:
        (Path(folder) / "postgres").mkdir()
        with pytest.raises(Invalid, match=r"postgres\.log"), EmbeddedPostgres(Path(folder)):
            pass
        assert "postgres" in (Path(folder) / "postgres.log").read_text()
