"""In place of a container runtime: the Dockerfile's steps and a pod's spec, run as processes.

Each path that the image or a volume provides is moved under one temporary folder.
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import pytest

from gateway.settings import is_root
from tests.helm.chart import ROOT, Failed, pod_of, run
from tests.support.gateway import eventually


def as_user(uid, gid):
    """Only root can become another user. Anyone else is unprivileged already."""
    return {"user": uid, "group": gid, "extra_groups": []} if is_root() else {}


class Image:
    def __init__(self, folder):
        text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
        self.prefix = folder / "opt"
        text = text.replace("/opt/tiergate", str(self.prefix))
        steps = [line.split(" ", 1) for line in text.splitlines() if line[:1].isupper()]
        self.environment = dict(rest.split("=", 1) for verb, rest in steps if verb == "ENV")
        self.entrypoint = json.loads(dict(steps)["ENTRYPOINT"])
        self.user = tuple(map(int, dict(steps)["USER"].split(":")))

        source = folder / "src"
        source.mkdir()
        context = (ROOT / ".dockerignore").read_text().split()
        tools = {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "UV_PYTHON": self._find_python(),
        }
        for verb, rest in steps:
            if verb == "COPY" and not rest.startswith("--from"):
                *names, target = rest.split()
                for name in names:
                    assert f"!{name}" in context, f".dockerignore leaves out {name}"
                    copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                    copy(ROOT / name, source / target)
            elif verb == "RUN" and rest.startswith("uv "):
                run("sh", "-c", rest, cwd=source, env=os.environ | tools, umask=0o022)
        shutil.rmtree(source)

    def _find_python(self):
        check = "import sys; assert sys.version_info >= (3, 11)"
        for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
            with suppress(OSError, Failed):
                run(python, "-c", check, cwd="/", **as_user(*self.user))
                return python
        pytest.skip("the image's user can run no Python 3.11+: run .ci/install-cluster")


class Pod:
    """Volumes last as long as this object, so a second `serving` is a restart."""

    def __init__(self, image, resources, template, secret, projected=None):
        """`projected` has the files that a kubelet would put in a volume of that kind."""
        self._image, self._secret = image, secret
        self._spec = pod_of(resources[template])["spec"]
        self._container = self._spec["containers"][0]
        self._security = self._spec["securityContext"]
        self._folder = Path(tempfile.mkdtemp(dir=image.prefix.parent))
        self._folder.chmod(0o755)
        for volume in self._spec.get("volumes", []):
            folder = self._folder / volume["name"]
            folder.mkdir()
            if "configMap" in volume:
                assert volume["configMap"]["name"] == resources["manifest"]["metadata"]["name"]
                for name, content in resources["manifest"]["data"].items():
                    (folder / name).write_text(content)
            for name, content in projected.items() if "projected" in volume else ():
                (folder / name).write_text(content)

    def run(self):
        return run(*self._command(self._container), **self._options(self._container))

    def exec(self, *command):
        moved = [self._moved(word, self._container) for word in command]
        return run(*moved, **self._options(self._container))

    @asynccontextmanager
    async def serving(self):
        self._apply_fs_group()
        for container in self._spec.get("initContainers", []):
            run(*self._command(container), **self._options(container))
        log = self._folder / "log"
        with log.open("w") as file:
            self.process = subprocess.Popen(
                self._command(self._container),
                stdout=file,
                stderr=file,
                **self._options(self._container),
            )

        async def passes(probe):
            assert self.process.poll() is None, log.read_text()
            return await self.probe(probe) == 200

        try:
            for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
                await eventually(lambda probe=probe: passes(probe), 120)
            yield
            self.process.terminate()
            grace = self._spec["terminationGracePeriodSeconds"]
            assert await asyncio.to_thread(self.process.wait, grace) == 0, log.read_text()
        finally:
            self.process.kill()
            self.process.wait()

    def url(self, port="http"):
        ports = {port["name"]: port["containerPort"] for port in self._container["ports"]}
        return f"http://127.0.0.1:{ports[port]}"

    async def probe(self, name):
        probe = self._container[name]["httpGet"]
        with suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", self.url(probe["port"]) + probe["path"]) as response:
                return response.status

    def _apply_fs_group(self):
        """As a kubelet does at its most thorough."""
        for volume in self._spec["volumes"]:
            if "persistentVolumeClaim" in volume:
                folder = self._folder / volume["name"]
                if is_root():
                    run("chgrp", "-R", str(self._security["fsGroup"]), folder)
                run("chmod", "-R", "g+rwX", folder)
                run("find", folder, "-type", "d", "-exec", "chmod", "g+s", "{}", "+")

    def _moved(self, text, container):
        for mount in container.get("volumeMounts", []):
            # The machine's own /tmp stands in for the pod's.
            if mount["mountPath"] != "/tmp":
                start = '(?<![^= "])' + re.escape(mount["mountPath"])
                text = re.sub(start, str(self._folder / mount["name"]), text)
        return text

    def _command(self, container):
        command = container.get("command", self._image.entrypoint) + container.get("args", [])
        return [self._moved(word, container) for word in command]

    def _options(self, container):
        environment = self._image.environment | {"HOME": "/nonexistent"}
        if "envFrom" in container:
            environment |= self._secret
        for variable in container.get("env", []):
            if "valueFrom" in variable:
                value = self._secret[variable["valueFrom"]["secretKeyRef"]["key"]]
            else:
                value = self._moved(variable["value"], container)
            environment[variable["name"]] = value
        user = as_user(self._security["runAsUser"], self._security["runAsGroup"])
        return {"env": environment, "cwd": "/", **user}
