"""etcd, kube-apiserver and the controllers, on loopback. With no node, no pod ever starts."""

import json
import os
import secrets
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.helm.chart import Failed, program, run
from tests.support.gateway import free_port


def until(probe, seconds=120):
    """The first truthy value of `probe()`. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return value


@contextmanager
def control_plane(folder):
    """Gives the environment in which helm and kubectl talk to it."""
    token, port = secrets.token_hex(16), free_port()
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    key, tokens, config = (folder / name for name in ("key.pem", "tokens.csv", "kubeconfig"))
    key.write_bytes(
        rsa.generate_private_key(65537, 2048).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    tokens.write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
    config.touch(mode=0o600)
    config.write_text(
        json.dumps(
            {
                "clusters": [{"name": "test", "cluster": server}],
                "users": [{"name": "test", "user": {"token": token}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
                "current-context": "test",
            }
        )
    )
    environment = {"PATH": os.defpath, "HOME": str(folder), "KUBECONFIG": str(config)}

    with ExitStack() as cleanup:
        processes = {}

        def start(name, *arguments):
            with (folder / f"{name}.log").open("w") as log:
                process = subprocess.Popen(
                    [program(name), *arguments], stdout=log, stderr=log, cwd=folder, env=environment
                )
            processes[name] = cleanup.enter_context(process)
            cleanup.callback(process.kill)

        def answers(*arguments):
            for name, process in processes.items():
                assert process.poll() is None, (folder / f"{name}.log").read_text()
            with suppress(Failed):
                return run(program("kubectl"), "get", *arguments, env=environment)

        start(
            "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={port}",
            f"--cert-dir={folder}",
            f"--token-auth-file={tokens}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer={server['server']}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
        )
        until(lambda: answers("--raw=/readyz"))
        start(
            "kube-controller-manager",
            f"--kubeconfig={config}",
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers=deployment,replicaset,job,serviceaccount",
        )
        until(lambda: answers("serviceaccount/default"))
        yield environment


class Namespace:
    """A new one that enforces `restricted`, and the release `tiergate` in it."""

    def __init__(self, environment):
        self._environment = environment
        self.name = f"test-{secrets.token_hex(4)}"
        levels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        self.create("v1", "Namespace", {"name": self.name, "labels": levels})
        until(lambda: self.list("serviceaccounts"))

    def kubectl(self, *arguments, **options):
        return run(
            program("kubectl"), "-n", self.name, *arguments, env=self._environment, **options
        )

    def helm(self, *arguments):
        return run(program("helm"), "-n", self.name, *arguments, env=self._environment)

    def create(self, version, kind, metadata, **fields):
        resource = {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}
        self.kubectl("create", "-f-", input=json.dumps(resource))

    def list(self, kinds, selector=""):
        return json.loads(self.kubectl("get", kinds, "-ojson", f"--selector={selector}"))["items"]

    def pending_pods(self, component):
        pods = self.list("pods", f"app.kubernetes.io/component={component}")
        return [pod for pod in pods if pod["status"]["phase"] == "Pending"]

    def finish(self, pod, phase):
        """What a kubelet would report."""
        status = json.dumps({"status": {"phase": phase}})
        self.kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "-p", status)
