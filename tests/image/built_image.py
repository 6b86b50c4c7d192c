"""The Dockerfile, built by buildah and run under chroot, so that no container engine is needed.

Nothing is pulled. Debian's minimal system with its Python stands in for the base image.
"""

import asyncio
import os
import re
import shutil
import ssl
import subprocess
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from gateway.settings import is_root
from tests.helm.chart import ROOT, run
from tests.support.gateway import answers_ok, eventually, free_port

pytestmark = pytest.mark.skipif(
    not (is_root() and shutil.which("buildah") and shutil.which("mmdebstrap")),
    reason="needs buildah and mmdebstrap, and root",
)
ROOTS = "/etc/ssl/certs/ca-certificates.crt"


def make_base(buildah, folder):
    tag = re.match(r"FROM (\S+)", (ROOT / "Dockerfile").read_text())[1]
    packages = "--include=python3,python3-venv,python3-pip,ca-certificates"
    run("mmdebstrap", "--variant=minbase", packages, "bookworm", system := folder / "system")
    # As in the real base, pip may install. And the build trusts what this machine does.
    (system / "usr/lib/python3.11/EXTERNALLY-MANAGED").unlink()
    shutil.copy(ssl.get_default_verify_paths().cafile or ROOTS, f"{system}{ROOTS}")
    base = buildah("from", "scratch").strip()
    buildah("add", base, system, "/")
    variables = {name: os.environ.get(name) for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX")}
    variables |= {"SSL_CERT_FILE": ROOTS, "PIP_CERT": ROOTS, "PATH": f"/usr/local/bin:{os.defpath}"}
    buildah("config", *(f"--env={k}={v}" for k, v in variables.items() if v), base)
    buildah("commit", "--rm", base, tag)


@pytest.fixture
def in_image():
    """How a command starts that runs in a container of the built image, as its own user."""
    with tempfile.TemporaryDirectory(prefix="tiergate-image-") as name:
        (folder := Path(name)).chmod(0o755)
        own = ("buildah", "--storage-driver=vfs", f"--root={name}/root", f"--runroot={name}/run")
        buildah = partial(run, *own, env={"PATH": os.environ["PATH"], "HOME": name})
        make_base(buildah, folder)
        buildah("build", "--isolation=chroot", "--pull-never", "--tag=tiergate", ROOT)
        container = buildah("from", "--pull-never", "tiergate").strip()
        yield (*own, "run", "--isolation=chroot", container, "--")


async def test_it_governs_a_call_as_a_user_other_than_root(in_image, upstream, http):
    url, inside = f"http://127.0.0.1:{(port := free_port())}", partial(run, *in_image)
    assert inside("id", "-u").strip() == "65534"
    roles = ("--role=agent", "--role=admin", "--tier=financial")
    token = inside("tiergate", "token", "--subject=bot", *roles).strip()
    options = {"headers": {"Authorization": f"Bearer {token}"}}

    async def send(method, path, body):
        async with http.request(method, url + path, json=body, **options) as response:
            return await response.json()

    async def is_ready():
        assert process.poll() is None
        return await answers_ok(f"{url}/readyz")

    # The shell says which process to stop, since buildah passes no signal on.
    serve = f"echo $$; exec tiergate serve --port {port}"
    with subprocess.Popen([*in_image, "sh", "-c", serve], stdout=subprocess.PIPE) as process:
        gateway = int(process.stdout.readline())
        try:
            await eventually(is_ready, 120)
            tool = {"tier": "financial", "upstream": {"url": f"{upstream.url}/pay"}}
            await send(
                "PUT", "/v1/tools/pay", tool | {"spend": {"amount": "/amount", "approve_above": 9}}
            )
            calls = [{"arguments": {"amount": amount}} for amount in (5, 5, 50)]
            answers = [await send("POST", "/v1/tools/pay/calls", call) for call in calls]
        finally:
            with suppress(ProcessLookupError):
                os.kill(gateway, 15)
        assert await asyncio.to_thread(process.wait, 60) == 0

    assert [each["status"] for each in answers] == ["ok", "duplicate", "pending_approval"]
    assert len(upstream.seen("/pay")) == 1
