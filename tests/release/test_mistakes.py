"""The usual mistakes, with real processes: a line that says what to do, and no traceback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.postgres import reachable_folder
from tests.support.terminal import Terminal

KEY = "k" * 32


@pytest.fixture
def terminal():
    with reachable_folder() as folder:
        yield Terminal(Path(folder) / "data")


@pytest.fixture
def silent():
    """A port that takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


class Command:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def printed(self):
        return self._log.read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert self.process.poll() is None, self.printed
            assert time.monotonic() < deadline, self.printed
            time.sleep(0.01)

    def interrupt(self):
        """As a terminal does it, to the whole group."""
        os.killpg(self.process.pid, signal.SIGINT)
        self.process.wait(30)
        assert "Traceback" not in self.printed, self.printed


@pytest.fixture
def start(terminal, tmp_path):
    @contextmanager
    def start(*arguments, **variables):
        log = tmp_path / f"{time.monotonic_ns()}.log"
        with (
            log.open("w") as output,
            subprocess.Popen(
                [sys.executable, "-m", "gateway", *map(str, arguments)],
                env=terminal.environ(**variables),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
                # A shell's background job, as CI may be, inherits an ignored SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as process,
        ):
            try:
                yield Command(process, log)
            finally:
                process.kill()

    return start


def only_line(start, *arguments, **variables):
    with start(*arguments, **variables) as command:
        assert command.process.wait(60) == 1
    [line] = command.printed.splitlines()
    return line


def test_serve_refuses_a_wrong_database_url(start, postgres):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url, advice in {
            "localhost/tiergate": "must look like postgres://",
            f"postgres://me@127.0.0.1:{closed.getsockname()[1]}/db": "that Postgres is running",
            postgres.url.replace("/postgres?", "/absent?"): '"absent" does not exist. Check',
        }.items():
            variables = {"TIERGATE_DATABASE_URL": url, "TIERGATE_SECRET_KEY": KEY}
            assert advice in only_line(start, "serve", "--port", 0, **variables)


@pytest.mark.parametrize("name", ["serve", "demo"])
def test_a_short_key_or_a_taken_port_is_refused(start, silent, name):
    assert "openssl rand" in only_line(start, name, "--port", 0, TIERGATE_SECRET_KEY="short")
    assert "or pass --port" in only_line(start, name, "--port", silent.getsockname()[1])


def test_ctrl_c_at_any_stage_of_starting_leaves_a_folder_that_serves(start, terminal):
    for sign in ("postgres.new/PG_VERSION", "postgres/postmaster.pid", "gateway.url"):
        with start("serve", "--port", 0) as serve:
            serve.wait_until((terminal.data_dir / sign).exists)
            serve.interrupt()
        assert not (terminal.data_dir / "postgres/postmaster.pid").exists()

    with start("serve", "--port", 0) as serve:
        serve.wait_until(lambda: "listening on" in serve.printed)
        assert "Stop it, or set TIERGATE_DATA_DIR" in only_line(start, "serve", "--port", 0)
        expired = terminal.output("token", "--subject=me", "--role=admin", "--ttl=0.001")
        assert "get a new one" in only_line(start, "tools", "list", TIERGATE_TOKEN=expired)
        serve.interrupt()
    assert serve.process.returncode == 0


def test_ctrl_c_while_workers_start(start, terminal):
    with start("serve", "--port", 0, "--workers", 2) as serve:
        serve.wait_until(lambda: "keeps its data" in serve.printed)
        time.sleep(0.7)  # Into their imports, which take seconds.
        serve.interrupt()
    assert not (terminal.data_dir / "postgres/postmaster.pid").exists()


def test_ctrl_c_in_the_middle_of_the_demo(start):
    with start("demo", "--port", 0) as demo:
        # A slow call is in flight.
        demo.wait_until(lambda: "timed out" in demo.printed)
        demo.interrupt()


def test_ctrl_c_while_the_database_does_not_answer(start, silent):
    url = f"postgres://me@127.0.0.1:{silent.getsockname()[1]}/db"
    variables = {"TIERGATE_DATABASE_URL": url, "TIERGATE_SECRET_KEY": KEY}
    with start("serve", "--port", 0, **variables) as serve, silent.accept()[0]:
        serve.interrupt()


@pytest.mark.parametrize("arguments", [("tools", "list"), ("connect",)])
def test_ctrl_c_while_a_client_waits(start, silent, arguments):
    url = f"http://127.0.0.1:{silent.getsockname()[1]}"
    with start(*arguments, TIERGATE_URL=url, TIERGATE_TOKEN="token") as client:
        os.write(client.process.stdin.fileno(), b'{"id": 1, "method": "ping"}\n')
        with silent.accept()[0]:
            client.interrupt()


def test_ctrl_c_in_a_replay(start):
    with start("replay", "-", "--json") as replay:
        os.write(replay.process.stdin.fileno(), b'{"id": "first", "calls": []}\n')
        replay.wait_until(lambda: "first" in replay.printed)
        replay.interrupt()
