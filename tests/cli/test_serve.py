import asyncio
import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import aiohttp
import pytest

from gateway.database.migrate import is_migrated
from tests.support.upstream import Upstream, reply

KEY = "k" * 32

WITH_A_COMPANION = """
import aiohttp
from gateway.cli.serving.server import listen, run_gateway

async def probe(url):
    async with aiohttp.request("GET", f"{url}/readyz") as response:
        raise RuntimeError(f"ready: {response.status}")

run_gateway(listen("127.0.0.1", 0), when_ready=probe)
"""


def failure(terminal, *arguments, **variables):
    with terminal.spawn(*arguments, **variables) as process:
        [line] = process.stdout.readlines()
        assert process.wait() == 1
    return line


async def until_refused(url):
    async with asyncio.timeout(30):
        while True:
            try:
                socket.create_connection(("127.0.0.1", urlsplit(url).port)).close()
            except ConnectionError:
                return
            await asyncio.sleep(0.05)


async def test_ctrl_c_finishes_a_call_and_a_restart_remembers_it(terminal, tmp_path):
    answer = asyncio.Event()
    config = tmp_path / "tools.yaml"
    config.write_text(
        "tools: [{name: save, tier: mutation, upstream: {kind: http, url: '${URL}'}}]"
    )
    token = terminal.output("token", "--subject", "bot", "--role", "agent").strip()

    async def call(url):
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": "one"}
        route = f"{url}/v1/tools/save/calls"
        async with aiohttp.request("POST", route, headers=headers, json={"arguments": {}}) as sent:
            return await sent.json()

    async with Upstream() as upstream:
        upstream.script("/save", reply(json={"saved": True}, until=answer))
        with terminal.serve("--config", config, URL=f"{upstream.url}/save") as gateway:
            assert "is applied to the project default: 1 created." in gateway.printed
            calling = asyncio.create_task(call(gateway.url))
            await upstream.wait_for("/save")
            os.killpg(gateway.pid, signal.SIGINT)
            await until_refused(gateway.url)
            answer.set()
            assert (await calling)["status"] == "ok"
            assert "Traceback" not in gateway.stdout.read()
            assert gateway.wait() == 0
        assert not (terminal.data_dir / "postgres" / "postmaster.pid").exists()

        with terminal.serve("--config", config, URL=f"{upstream.url}/save") as gateway:
            assert "was applied before" in gateway.printed
            assert (await call(gateway.url))["replayed"]
            assert "Another Tiergate is using" in failure(terminal, "serve", "--port", 0)
            assert "up to date" in await asyncio.to_thread(terminal.output, "migrate")
            gateway.terminate()
            assert gateway.wait() == 0


async def test_workers_serve_and_do_not_outlive_a_killed_gateway(terminal):
    with terminal.serve("--workers", 2) as gateway:
        assert terminal.json("policy", "show")
        gateway.kill()
        await until_refused(gateway.url)
    assert (terminal.data_dir / "gateway.url").exists()
    assert "No local gateway is running" in terminal.error("tools", "list")


def test_a_companion_starts_once_ready_and_its_failure_stops_the_gateway(terminal):
    command = [sys.executable, "-c", WITH_A_COMPANION]
    done = subprocess.run(command, env=terminal.environ(), capture_output=True, timeout=60)
    assert done.stderr.endswith(b"RuntimeError: ready: 200\n")


def test_a_taken_port_is_named(terminal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken" in failure(terminal, "serve", "--port", port)


async def test_without_migrating_an_empty_database_is_refused(terminal, postgres):
    url = await postgres.create_database()
    variables = {"TIERGATE_DATABASE_URL": url, "TIERGATE_SECRET_KEY": KEY}
    line = failure(terminal, "serve", "--port", 0, "--no-migrate", **variables)
    assert "Run `tiergate migrate`" in line
    await asyncio.to_thread(terminal.output, "migrate", TIERGATE_DATABASE_URL=url)
    assert await is_migrated(url)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("/postgres?", "/absent?", 'database "absent" does not exist'),
        ("port=5432", "port=1", "Check TIERGATE_DATABASE_URL"),
        ("port=5432", "port=5432&sslmod=require", "sslmod"),
        ("postgresql:", "mysql:", "must look like postgres://"),
    ],
)
def test_a_wrong_database_url_gets_one_line(terminal, postgres, right, wrong, cause):
    url = postgres.url.replace("tiergate@", "tiergate:hunter2@").replace(right, wrong)
    line = terminal.error("migrate", TIERGATE_DATABASE_URL=url)
    assert cause in line
    assert "hunter2" not in line
