"""A real OpenID Connect provider on loopback. Its sign-in page takes any subject."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager

from tests.support.gateway import answers_ok, eventually, free_port


@asynccontextmanager
async def oidc_provider(*users):
    """Its issuer URL. Each user is a dict of claims, with a `sub`."""
    port = free_port()
    issuer = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "oidc_provider_mock", "--port", str(port), "-n", "true"]
    command += [part for user in users for part in ("--user-claims", json.dumps(user))]

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            await eventually(lambda: answers_ok(f"{issuer}/jwks"), 60)
            yield issuer
        finally:
            process.kill()
