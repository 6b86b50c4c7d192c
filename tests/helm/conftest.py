from pathlib import Path

import pytest

from tests.helm.chart import program
from tests.helm.cluster import Namespace, control_plane
from tests.helm.node import Image
from tests.support.gateway import SECRET_KEY
from tests.support.postgres import reachable_folder

SECRET = {"TIERGATE_DATABASE_URL": "postgres://unused", "TIERGATE_SECRET_KEY": "unused"}
MONITORING = {"ServiceMonitor", "PrometheusRule"}


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as environment:
        namespace, group = Namespace(environment), "monitoring.coreos.com"
        # The Prometheus Operator's kinds, without its schemas.
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True}
        for kind in MONITORING:
            names = {"kind": kind, "plural": f"{kind.lower()}s"}
            namespace.create(
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
                {"name": f"{names['plural']}.{group}"},
                spec={
                    "group": group,
                    "scope": "Namespaced",
                    "names": names,
                    "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
                },
            )
        namespace.kubectl("wait", "crd", "--all", "--for=condition=Established")
        yield environment


@pytest.fixture
def namespace(cluster):
    namespace = Namespace(cluster)
    namespace.create("v1", "Secret", {"name": "gateway"}, stringData=SECRET)
    return namespace


@pytest.fixture(scope="session")
def image():
    program("helm")
    with reachable_folder() as folder:
        yield Image(Path(folder))


@pytest.fixture
async def secret(postgres, upstream):
    return {
        "TIERGATE_DATABASE_URL": await postgres.create_database(),
        "TIERGATE_SECRET_KEY": SECRET_KEY,
        "PAYMENTS_URL": upstream.url,
        "PAYMENTS_KEY": "from-the-secret",
    }
