"""The processes under measurement. What they use is read from /proc, so this needs Linux."""

import asyncio
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.gateway import free_port, is_listening

ROOT = Path(__file__).parents[3]


def cpu_seconds(pid):
    """Of the process and all its descendants, those that have ended too."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


class Program:
    """`{port}` in the command stands for the port that it should listen on."""

    def __init__(self, *command, ready=None, folder=ROOT, **environment):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [str(word).replace("{port}", str(self.port)) for word in command]
        self._ready = ready or (lambda _: is_listening(self.port))
        self._folder = folder
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TIERGATE_")}
        self._environment = inherited | {name: str(value) for name, value in environment.items()}

    async def __aenter__(self):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        began = time.perf_counter()
        self.process = subprocess.Popen(
            self._command,
            cwd=self._folder,
            env=self._environment,
            stdout=self._log,
            stderr=self._log,
        )
        while not await self._ready(self.url):
            if self.process.poll() is not None or time.perf_counter() - began > 180:
                self.process.kill()
                self._log.seek(0)
                raise RuntimeError(f"{self._command} did not start:\n{self._log.read().decode()}")
            await asyncio.sleep(0.01)
        self.seconds_to_ready = time.perf_counter() - began
        return self

    async def __aexit__(self, *_):
        self.process.terminate()
        await asyncio.to_thread(self.process.wait)
        self._log.close()

    def cpu_seconds(self):
        return cpu_seconds(self.process.pid)

    def megabytes(self):
        resident_pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(resident_pages) * os.sysconf("SC_PAGE_SIZE") / 1e6
