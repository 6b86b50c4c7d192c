"""A Postgres that starts and stops with its owner, and keeps its data.

It has no TCP port and no password. Only its user and root can enter its socket's folder.
"""

import fcntl
import secrets
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TypeVar

from gateway.database.binaries import create_postgres_folder, find_binaries, postgres_user
from gateway.settings import create_data_dir
from policies.values.errors import Conflict, Invalid

Found = TypeVar("Found")

_PATIENCE_SECONDS = 60

# Runs Postgres until stdin closes, which it does however the owner ends, even by SIGKILL.
# The signal is repeated because Postgres ignores it in its first moments.
_WATCHDOG = """
sockets=$1; shift
exec 3<&0
"$@" 3<&- & postgres=$!
(read -r _ <&3; while kill -INT $postgres; do sleep 1; done) >/dev/null 2>&1 & watcher=$!
wait $postgres
kill $watcher
rm -rf "$sockets"
"""


class EmbeddedPostgres:
    """A context manager. Entering raises `Conflict` if another process owns `data_dir`."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._cluster = data_dir / "postgres"
        self._log = data_dir / "postgres.log"
        # Not in the data folder or TMPDIR: a socket's path is limited to about 100 bytes.
        self._sockets = Path("/tmp") / f"tiergate-{secrets.token_hex(8)}"
        self._cleanup = ExitStack()

    def __enter__(self) -> str:
        """Start Postgres, and give its URL."""
        try:
            with ExitStack() as cleanup:
                self._become_owner(cleanup)
                watchdog = self._start(cleanup)
                url = _wait_for(lambda: self._url_once_ready(watchdog))
                if url is None:
                    raise self._failure()
                self._cleanup = cleanup.pop_all()
                return url
        except OSError as error:
            raise Invalid(
                f"Cannot run the embedded Postgres in {self._data_dir}: {error}. "
                "Set TIERGATE_DATA_DIR to a folder that you can write to."
            ) from None

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _become_owner(self, cleanup: ExitStack) -> None:
        create_data_dir(self._data_dir)
        if not _try_lock(cleanup.enter_context(_open_private(self._data_dir / "owner.lock"))):
            raise Conflict(
                f"Another Tiergate is using {self._data_dir}. "
                "Stop it, or set TIERGATE_DATA_DIR to another folder."
            )

    def _start(self, cleanup: ExitStack) -> subprocess.Popen[bytes]:
        binaries = find_binaries(self._data_dir)
        with _open_private(self._log) as log:
            # Every Postgres process inherits this lock, so it outlasts a killed owner's server.
            if not _wait_for(lambda: _try_lock(log)):
                raise Conflict(
                    "An earlier embedded Postgres is still running. Stop the process "
                    f"whose id is the first line of {self._cluster / 'postmaster.pid'}."
                )
            if not self._cluster.exists():
                self._create_cluster(binaries, log)
            # So no server is left. In a new container, this file's pid may be another process's.
            (self._cluster / "postmaster.pid").unlink(missing_ok=True)
            create_postgres_folder(self._sockets)
            watchdog = subprocess.Popen(
                [
                    *("sh", "-c", _WATCHDOG, "tiergate-watchdog", self._sockets),
                    *(binaries / "postgres", "-D", self._cluster, "-k", self._sockets),
                    *("--listen_addresses=", "--max_connections=200", "--log_checkpoints=off"),
                ],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # Out of Ctrl-C's reach, so that the gateway can finish its calls first.
                start_new_session=True,
                **postgres_user(),
            )
        cleanup.callback(watchdog.communicate)
        return watchdog

    def _create_cluster(self, binaries: Path, log: IO[bytes]) -> None:
        # Renamed once whole, so an interrupted first start leaves nothing half made.
        draft = self._data_dir / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        create_postgres_folder(draft)
        options = ["--username=tiergate", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        initdb = [str(binaries / "initdb"), "--no-instructions", *options, str(draft)]
        if subprocess.call(initdb, stdout=log, stderr=log, **postgres_user()):
            raise self._failure()
        draft.rename(self._cluster)

    def _url_once_ready(self, watchdog: subprocess.Popen[bytes]) -> str | None:
        if watchdog.poll() is not None:
            raise self._failure()
        # Until our socket exists, the status may be left over from a crash.
        return _running_url(self._data_dir) if any(self._sockets.glob(".s.*")) else None

    def _failure(self) -> Invalid:
        return Invalid(f"The embedded Postgres did not start. The reason is in {self._log}.")


@contextmanager
def start_or_attach(data_dir: Path) -> Iterator[str]:
    """The URL of the Postgres in `data_dir`, which is started for the block if none is running."""
    with ExitStack() as cleanup:
        try:
            url: str | None = cleanup.enter_context(EmbeddedPostgres(data_dir))
        except Conflict:
            if (url := _wait_for(lambda: _running_url(data_dir))) is None:
                raise
        assert url is not None
        yield url


def _running_url(data_dir: Path) -> str | None:
    try:
        lines = (data_dir / "postgres" / "postmaster.pid").read_bytes().splitlines()
    except FileNotFoundError:
        return None
    # The layout of this file is in Postgres's pidfile.h.
    if len(lines) < 8 or lines[7].strip() != b"ready":
        return None
    return f"postgresql://tiergate@/postgres?host={lines[4].decode()}&port={int(lines[3])}"


def _open_private(path: Path) -> IO[bytes]:
    path.touch(mode=0o600)
    return path.open("ab")


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait_for(check: Callable[[], Found]) -> Found:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (found := check()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found
