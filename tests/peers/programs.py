"""The outside programs that `.ci/install-peers` puts in `.peers/`."""

import os
import shutil
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.gateway import eventually, is_listening

PEERS = Path(__file__).parents[2] / ".peers"
PYTHON = PEERS / "venv/bin/python"
NODE = PEERS / "node/bin/node"
GIT_SERVER = [PEERS / "venv/bin/mcp-server-git"]
_PACKAGES = PEERS / "node_modules/@modelcontextprotocol"
FILESYSTEM_SERVER = [NODE, _PACKAGES / "server-filesystem/dist/index.js"]
EVERYTHING_SERVER = [NODE, _PACKAGES / "server-everything/dist/index.js"]
GITEA = PEERS / "gitea/bin"
CONFORMANCE = [NODE, _PACKAGES / "conformance/dist/index.js"]
PLAYWRIGHT_SERVER = [NODE, PEERS / "node_modules/@playwright/mcp/cli.js"]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

installed = pytest.mark.skipif(
    not (PEERS / "installed").exists(), reason="needs the programs from .ci/install-peers"
)

# No key, proxy or exporter is inherited, and whatever reports home by default is told not to.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "DO_NOT_TRACK": "1",
}


@asynccontextmanager
async def running(*command, port, **options):
    """A program, once it listens on that port."""
    options.setdefault("env", ENVIRONMENT)
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, start_new_session=True, **options
    ) as process:
        try:

            async def is_up():
                assert process.poll() is None
                return await is_listening(port)

            await eventually(is_up, 90)
            yield process
        finally:
            process.terminate()
