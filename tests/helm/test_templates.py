"""What the chart renders, with no cluster."""

import json
import os
import re
from pathlib import Path

import pytest

from gateway.app import create_app
from gateway.console.routes import console_router
from gateway.settings import Settings
from tests.helm.chart import (
    CHART,
    DEFAULTS,
    EMBEDDED,
    EVERYTHING,
    ROOT,
    Failed,
    dashboard_queries,
    pod_of,
    program,
    render,
    run,
)

pytestmark = pytest.mark.cluster

each_mode = pytest.mark.parametrize(
    "values", [DEFAULTS, EVERYTHING, EMBEDDED], ids=["defaults", "everything", "embedded"]
)


@each_mode
def test_lints(values):
    run(program("helm"), "lint", "--strict", CHART, *values)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ("existingSecret=", "Set existingSecret to a Secret with the keys TIERGATE_DATABASE_URL"),
        ("replicas=3", "'replicas' not allowed"),
        ("ingress.hots=a", "'hots' not allowed"),
        ("tools[0].name=a", "missing properties 'tier', 'upstream'"),
        ("ingress.enabled=true", "Set ingress.host"),
        ("oidc.issuer=https://id.example.com", "Set oidc.rules"),
        ("proxy.url=http://name:password@proxy:3128", "set proxy.fromSecret=true"),
        ("serviceAccount.existingName=a,serviceAccount.annotations.b=c", "Annotate it yourself"),
        ("alerts.enabled=true", "Set serviceMonitor.enabled"),
        ("embedded.enabled=true,autoscaling.enabled=true", "serves one replica"),
        ("env.TIERGATE_SECRET_KEY=x", "TIERGATE_SECRET_KEY goes in existingSecret"),
        ("env.TIERGATE_DRAIN_SECONDS=300", "TIERGATE_DRAIN_SECONDS goes in shutdown.drainSeconds"),
    ],
)
def test_says_what_is_wrong_with_the_values(values, reason):
    with pytest.raises(Failed, match=reason):
        render(*DEFAULTS, "--set", values)


@each_mode
def test_pods_have_a_read_only_root_no_token_and_no_service_links(values):
    resources = render(*values)
    for name in {"deployment", "migration", "serves"} & resources.keys():
        pod = pod_of(resources[name])["spec"]
        assert pod["enableServiceLinks"] is pod["automountServiceAccountToken"] is False
        for container in pod["containers"] + pod.get("initContainers", []):
            assert container["securityContext"]["readOnlyRootFilesystem"]


def test_the_service_selects_only_the_gateway():
    resources = render(*DEFAULTS)
    selector = resources["service"]["spec"]["selector"].items()

    selected = [
        name
        for name in ("deployment", "migration", "serves")
        if selector <= pod_of(resources[name])["metadata"]["labels"].items()
    ]

    assert selected == ["deployment"]


def test_pods_roll_when_the_manifest_changes_and_not_otherwise():
    def pod(*values):
        return pod_of(render(*EVERYTHING, *values)["deployment"])

    assert pod() == pod("--is-upgrade", "--set=service.port=81")
    assert pod() != pod("--set=policy.mode=shadow")


def test_the_grace_period_outlasts_the_drain():
    resources = render(*DEFAULTS, "--set=shutdown.delaySeconds=7,shutdown.drainSeconds=300")

    assert pod_of(resources["deployment"])["spec"]["terminationGracePeriodSeconds"] == 317


def test_an_existing_account_is_used_and_none_is_made():
    resources = render(*DEFAULTS, "--set=serviceAccount.existingName=ours")

    assert "serviceaccount" not in resources
    for name in ("deployment", "migration"):
        assert pod_of(resources[name])["spec"]["serviceAccountName"] == "ours"


def test_lists_reach_the_gateway_as_it_reads_them():
    (container,) = pod_of(render(*EVERYTHING)["deployment"])["spec"]["containers"]
    variables = {each["name"]: each.get("value") for each in container["env"]}

    assert variables["TIERGATE_OIDC_AUDIENCE"] == "one,two"
    assert variables["TIERGATE_OIDC_SCOPES"] == "openid groups"


def test_no_prefix_path_of_the_ingress_has_a_dot():
    (rule,) = render(*EVERYTHING)["ingress"]["spec"]["rules"]

    prefixes = [path["path"] for path in rule["http"]["paths"] if path["pathType"] == "Prefix"]

    assert prefixes == ["/v1", "/mcp", "/console", "/docs"]


def test_the_ingress_exposes_every_route_but_metrics_and_probes():
    (rule,) = render(*EVERYTHING)["ingress"]["spec"]["rules"]
    prefixes = tuple(f"{path['path']}/" for path in rule["http"]["paths"])

    routes = {each.path for each in (*create_app(Settings()).routes, *console_router().routes)}

    hidden = {path for path in routes if not f"{path}/".startswith(prefixes)}
    assert hidden - {"/"} == {"/metrics", "/healthz", "/readyz"}


def test_alerts_fire_when_they_should(tmp_path):
    rules = render(*EVERYTHING)["alerts"]["spec"]
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    cases = tmp_path / "alert_cases.yaml"
    cases.write_text(Path(__file__).with_name(cases.name).read_text())

    run(program("promtool"), "check", "rules", tmp_path / "rules.json")
    run(program("promtool"), "test", "rules", cases)

    for rule in rules["groups"][0]["rules"]:
        assert f'alertname="{rule["alert"]}"' in cases.read_text()
        assert f"| `{rule['alert']}` |" in (ROOT / "docs/deploy.md").read_text()


def test_the_dashboards_queries_parse(tmp_path):
    rules = [
        {"record": f"panel{index}", "expr": re.sub(r"\$__rate_interval", "5m", query)}
        for index, query in enumerate(dashboard_queries(render(*EVERYTHING)))
    ]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))

    run(program("promtool"), "check", "rules", tmp_path / "rules.json")


def test_the_migration_can_leave_helms_hooks_for_argos():
    theirs = {"helm.sh/hook": "", "argocd.argoproj.io/hook": "Sync"}
    job = render(*DEFAULTS, f"--set-json=migration.annotations={json.dumps(theirs)}")["migration"]

    assert "helm.sh/hook" not in job["metadata"]["annotations"]
    assert job["metadata"]["annotations"]["argocd.argoproj.io/hook"] == "Sync"


def test_a_bundle_of_certificates_reaches_the_gateway_and_the_migration():
    resources = render(*DEFAULTS, "--set=caBundle.configMap=roots,caBundle.key=all.pem")

    for spec in (pod_of(resources[name])["spec"] for name in ("deployment", "migration")):
        [container], volumes = spec["containers"], {each["name"]: each for each in spec["volumes"]}
        [file] = [Path(v["value"]) for v in container["env"] if v["name"] == "TIERGATE_CA_FILE"]
        [mount] = [m for m in container["volumeMounts"] if m["mountPath"] == str(file.parent)]
        items = [{"key": "all.pem", "path": file.name}]
        assert volumes[mount["name"]]["configMap"] == {"name": "roots", "items": items}


@pytest.mark.parametrize(
    ("values", "warnings"),
    [
        (
            (*DEFAULTS, "--set=ingress.enabled=true,ingress.host=a.example"),
            ["the public", "no image"],
        ),
        (EVERYTHING, []),
    ],
)
def test_the_notes_warn_of_plain_http_and_of_the_default_image(values, warnings):
    install = ("install", "tiergate", CHART, "--dry-run=client", "-ojson", *values)
    release = json.loads(run(program("helm"), *install, env={"KUBECONFIG": os.devnull}))

    assert re.findall(r"WARNING: (\w+ \w+)", release["info"]["notes"]) == warnings


def test_the_compose_file_is_sound_and_asks_for_its_secrets(tmp_path):
    folder = program("helm").parents[1]
    compose = next(path for path in folder.rglob("docker-compose") if path.is_file())
    config = (compose, "--file", ROOT / "compose.yaml", "--env-file", os.devnull, "config")
    secrets = {"POSTGRES_PASSWORD": "p@ss/word", "TIERGATE_SECRET_KEY": "k" * 32}

    with pytest.raises(Failed, match="openssl rand"):
        run(*config, env={"HOME": str(tmp_path)})
    printed = run(*config, "--format=json", env={"HOME": str(tmp_path), **secrets})

    gateway, database = map(json.loads(printed)["services"].get, ("gateway", "postgres"))
    assert gateway["environment"]["PGPASSWORD"] == database["environment"]["POSTGRES_PASSWORD"]
    assert [port["host_ip"] for port in gateway["ports"]] == ["127.0.0.1"]
