"""The outside programs that `.ci/install-peers` puts in `.peers/`."""

import os
import shutil
from pathlib import Path

import pytest

PEERS = Path(__file__).parents[2] / ".peers"
PYTHON = PEERS / "venv/bin/python"
NODE = PEERS / "node/bin/node"
GIT_SERVER = [PEERS / "venv/bin/mcp-server-git"]
_PACKAGES = PEERS / "node_modules/@modelcontextprotocol"
FILESYSTEM_SERVER = [NODE, _PACKAGES / "server-filesystem/dist/index.js"]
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
