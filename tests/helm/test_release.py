"""A release's life, against a real API server and its controllers."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helm.chart import CHART, DEFAULTS, EMBEDDED, EVERYTHING, Failed, pod_of
from tests.helm.cluster import until
from tests.helm.conftest import MONITORING

pytestmark = pytest.mark.cluster

KINDS = "deploy,svc,sa,cm,job,pvc,pdb,hpa,ingress,netpol,servicemonitors,prometheusrules"
ALWAYS = {"ConfigMap", "Deployment", "Service", "ServiceAccount"}
OPTIONS = {"HorizontalPodAutoscaler", "Ingress", "NetworkPolicy"}


def owned(namespace):
    return {item["kind"] for item in namespace.list(KINDS, "app.kubernetes.io/instance=tiergate")}


def images(pods):
    return [pod["spec"]["containers"][0]["image"].rpartition(":")[2] for pod in pods]


def deployed(namespace):
    return images(map(pod_of, namespace.list("deployments")))


def with_hook(namespace, component, *arguments):
    """Runs helm, which must leave the Deployment alone until its hook's pod has succeeded."""
    before = deployed(namespace)
    with ThreadPoolExecutor() as threads:
        helm = threads.submit(namespace.helm, *arguments, "--timeout=60s")
        until(lambda: helm.done() or namespace.pending_pods(component))
        assert not helm.done(), helm.result()
        assert deployed(namespace) == before
        namespace.finish(*namespace.pending_pods(component), "Succeeded")
        helm.result()


@pytest.mark.parametrize(
    ("values", "kinds", "replicas"),
    [
        pytest.param(DEFAULTS, {*ALWAYS, "PodDisruptionBudget"}, 2, id="defaults"),
        # The autoscaler's controller, which would raise it, does not run here.
        pytest.param(
            EVERYTHING, {*ALWAYS, "PodDisruptionBudget", *OPTIONS, *MONITORING}, 1, id="everything"
        ),
        pytest.param(EMBEDDED, {*ALWAYS, "PersistentVolumeClaim"}, 1, id="embedded"),
    ],
)
def test_installs_upgrades_rolls_back_and_uninstalls(namespace, values, kinds, replicas):
    def deploy(verb, tag):
        arguments = (verb, "tiergate", CHART, *values, f"--set=image.tag={tag}")
        if values is EMBEDDED:
            namespace.helm(*arguments)
        else:
            with_hook(namespace, "migration", *arguments)
        assert deployed(namespace) == [tag]

    deploy("install", "old")
    assert owned(namespace) == kinds
    # A Deployment is accepted whatever it holds. Pod Security refuses its pods.
    until(lambda: images(namespace.pending_pods("gateway")) == ["old"] * replicas)
    with_hook(namespace, "test", "test", "tiergate")

    deploy("upgrade", "new")
    until(lambda: "new" in images(namespace.pending_pods("gateway")))
    namespace.helm("rollback", "tiergate")
    assert deployed(namespace) == ["old"]

    namespace.helm("uninstall", "tiergate")
    assert owned(namespace) == kinds & {"PersistentVolumeClaim"}
    assert [secret["metadata"]["name"] for secret in namespace.list("secrets")] == ["gateway"]


def test_a_migration_that_does_not_finish_replaces_no_pod(namespace):
    namespace.helm("install", "tiergate", CHART, *DEFAULTS, "--set=image.tag=old", "--no-hooks")
    stuck = ("--set=image.tag=new", "--set=migration.deadlineSeconds=1")

    with pytest.raises(Failed, match="pre-upgrade hooks failed"):
        namespace.helm("upgrade", "tiergate", CHART, *DEFAULTS, *stuck)

    assert deployed(namespace) == ["old"]
    assert "DeadlineExceeded" in json.dumps(namespace.list("jobs"))


def test_a_trial_can_become_a_full_release(namespace):
    namespace.helm("install", "tiergate", CHART, *EMBEDDED)

    with_hook(namespace, "migration", "upgrade", "tiergate", CHART, *DEFAULTS)

    assert namespace.list("deployments")[0]["spec"]["strategy"]["type"] == "RollingUpdate"


def test_names_a_missing_secret_or_key(namespace):
    namespace.create("v1", "Secret", {"name": "half"}, stringData={"TIERGATE_DATABASE_URL": "x"})

    for name, reason in ("typo", "has no Secret typo"), ("half", "has no TIERGATE_SECRET_KEY"):
        with pytest.raises(Failed, match=reason):
            namespace.helm("install", "tiergate", CHART, f"--set=existingSecret={name}")
