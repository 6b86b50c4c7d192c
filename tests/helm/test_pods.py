"""The rendered pods, run from the built wheel as the image's user."""

import asyncio
import json
import os
import re
from pathlib import Path

import pytest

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
from tests.helm.node import Pod
from tests.support.gateway import eventually, free_port
from tests.support.upstream import reply

pytestmark = pytest.mark.cluster


def on_loopback(values, delay=0):
    """The Service is named localhost, so that the test pod finds the gateway."""
    port = free_port()
    return (
        *values,
        f"--set=listen.host=127.0.0.1,listen.port={port},shutdown.delaySeconds={delay}",
        f"--set=fullnameOverride=localhost,service.port={port}",
    )


def authorization(pod, roles):
    token = pod.exec("tiergate", "token", "--subject=bot", f"--role={roles}", "--tier=financial")
    return {"Authorization": f"Bearer {token.strip()}"}


def test_the_image_holds_locked_versions_and_no_test_tools(image):
    script = "import importlib.metadata as m\nfor d in m.distributions(): print(d.name, d.version)"
    listing = run(image.prefix / "bin/python", "-Ic", script).splitlines()
    installed = {re.sub(r"[-_.]+", "-", n).lower(): v for n, v in map(str.split, listing)}
    locked = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.M))
    pod = pod_of(render(*DEFAULTS)["deployment"])["spec"]["securityContext"]

    assert f'appVersion: "{installed.pop("tiergate")}"' in (CHART / "Chart.yaml").read_text()
    assert installed.items() <= locked.items()
    assert not installed.keys() & {"pytest", "mypy", "playwright"}
    assert image.user == (pod["runAsUser"], pod["runAsGroup"])


async def test_serves_a_declared_tool_once_migrated(image, secret, upstream, http):
    resources = render(*on_loopback(EVERYTHING, delay=5))
    job, pod, test = (
        Pod(image, resources, name, secret) for name in ("migration", "deployment", "serves")
    )
    with pytest.raises(Failed, match="schema is out of date"):
        pod.run()
    with pytest.raises(Failed, match="Connection refused"):
        test.run()
    job.run()

    async with pod.serving():
        assert "refund" in test.run()
        headers = authorization(pod, "agent,admin")
        async with http.get(f"{pod.url()}/v1/policy", headers=headers) as response:
            assert re.search(r'"max_calls_per_run": ?7\b', await response.text())
        async with http.get(f"{pod.url()}/v1/policy") as response:
            assert '"https://tiergate.example.com/' in response.headers["WWW-Authenticate"]

        # The pod is told to stop with this call in flight.
        release = asyncio.Event()
        upstream.script("/refunds", reply(json={"refunded": True}, until=release))
        body = {"arguments": {"amount": 20}}
        call = asyncio.ensure_future(
            http.post(f"{pod.url()}/v1/tools/refund/calls", json=body, headers=headers)
        )
        await upstream.wait_for("/refunds")
        pod.process.terminate()

        async def unready():
            return await pod.probe("readinessProbe") != 200

        await eventually(unready)
        release.set()
        assert (await (await call).json())["result"] == {"refunded": True}
        await asyncio.to_thread(pod.process.wait, 60)

    (request,) = upstream.seen("/refunds")
    assert request.headers["Authorization"] == "Bearer from-the-secret"


async def test_a_rollback_brings_back_the_releases_tools_and_policy(image, secret, namespace, http):
    values = (*on_loopback(DEFAULTS), "--no-hooks", "--set=prune=true")

    def tool(name, tier):
        listed = [{"name": name, "tier": tier, "upstream": {"url": "${PAYMENTS_URL}"}}]
        return f"--set-json=tools={json.dumps(listed)}"

    async def in_force():
        """Once the pod that the API server now describes has started."""
        [deployment], [manifest] = (
            namespace.list(kind, "app.kubernetes.io/instance=tiergate") for kind in ("deploy", "cm")
        )
        pod = Pod(image, {"deployment": deployment, "manifest": manifest}, "deployment", secret)
        async with pod.serving():
            headers = authorization(pod, "admin")
            tools, policy = [
                await (await http.get(f"{pod.url()}/v1/{path}", headers=headers)).json()
                for path in ("tools", "policy")
            ]
        limit = policy["tiers"]["financial"]["max_calls_per_run"]
        return {each["name"]: each["tier"] for each in tools["items"]}, limit

    Pod(image, render(*on_loopback(DEFAULTS)), "migration", secret).run()
    namespace.helm("install", "tiergate", CHART, *values, tool("refund", "financial"))
    installed = await in_force()
    lax = "--set=policy.tiers.financial.max_calls_per_run=70"
    namespace.helm("upgrade", "tiergate", CHART, *values, tool("repay", "mutation"), lax)
    upgraded = await in_force()
    namespace.helm("rollback", "tiergate")

    assert upgraded == ({"repay": "mutation"}, 70)
    assert await in_force() == installed
    assert (installed[0], installed[1] < 70) == ({"refund": "financial"}, True)


async def test_a_pod_calls_with_its_service_accounts_token(image, secret, namespace, cluster, http):
    about = json.loads(namespace.kubectl("get", "--raw=/.well-known/openid-configuration"))
    account = f"system:serviceaccount:{namespace.name}:default"
    own = {"issuer": about["issuer"], "jwksUrl": f"{about['issuer']}/openid/v1/jwks"}
    own["rules"] = [{"when": {"sub": account}, "roles": ["agent"]}]
    tools = [{"name": "act", "tier": "read_only", "upstream": {"url": "${PAYMENTS_URL}"}}]
    values = json.dumps({"oidc": {"kubernetes": own}, "tools": tools})
    resources = render(*on_loopback(DEFAULTS), f"--set-json={values}")
    projected = {
        "token": namespace.kubectl("create", "token", "default"),
        "ca.crt": (Path(cluster["HOME"]) / "apiserver.crt").read_text(),
    }
    job, pod = (
        Pod(image, resources, name, secret, projected) for name in ("migration", "deployment")
    )
    namespace.kubectl("create", "serviceaccount", "other")

    async def call(*of):
        headers = {"Authorization": f"Bearer {namespace.kubectl('create', 'token', *of).strip()}"}
        answer = await http.post(f"{pod.url()}/v1/tools/act/calls", json={}, headers=headers)
        return answer.status, headers

    job.run()
    async with pod.serving():
        code, headers = await call("default", "--audience=tiergate")
        refused = [(await call(*of))[0] for of in (["default"], ["other", "--audience=tiergate"])]
        calls = await (await http.get(f"{pod.url()}/v1/calls", headers=headers)).json()

    assert (code, refused) == (200, [401, 403])
    assert [each["agent"] for each in calls["items"]] == [f"kubernetes:{account}"]


async def test_every_metric_in_the_alerts_and_the_dashboard_is_scraped(image, secret, http):
    resources = render(*on_loopback(EVERYTHING))
    (endpoint,) = resources["servicemonitor"]["spec"]["endpoints"]
    Pod(image, resources, "migration", secret).run()
    pod = Pod(image, resources, "deployment", secret)

    async with pod.serving(), http.get(pod.url(endpoint["port"]) + endpoint["path"]) as response:
        scrape = await response.text()

    queries = [rule["expr"] for rule in resources["alerts"]["spec"]["groups"][0]["rules"]]
    queries += dashboard_queries(resources)
    named = set(re.findall(r"\btiergate_\w+", " ".join(queries)))
    assert named
    assert named - set(re.findall(r"^\w+", scrape, re.M)) == set()
    for status in "|".join(re.findall(r'status=~?"(.*?)"', " ".join(queries))).split("|"):
        assert f'status="{status}"' in scrape


async def test_a_trial_follows_the_notes_and_survives_a_restart(image, http):
    values = on_loopback(EMBEDDED)
    resources = render(*values)
    pod = Pod(image, resources, "deployment", {})
    install = ("install", "tiergate", CHART, "--dry-run=client", "-ojson", *values)
    no_cluster = {"KUBECONFIG": os.devnull}
    notes = json.loads(run(program("helm"), *install, env=no_cluster))["info"]["notes"]
    commands = notes[notes.index("TOKEN=") : notes.index("Agents in")]
    commands = re.sub(r"kubectl .* -- ", "", commands).replace("curl -sS", "echo; curl -sS")

    async with pod.serving():
        Pod(image, resources, "serves", {}).run()
        *_, answer, token = pod.exec("sh", "-ec", f"{commands} echo; echo $TOKEN").splitlines()
        envelope = json.loads(answer)
        assert (envelope["status"], envelope["result"]) == ("ok", {"status": "ok"})

    url, headers = (
        f"{pod.url()}/v1/calls/{envelope['call_id']}",
        {"Authorization": f"Bearer {token}"},
    )
    async with pod.serving(), http.get(url, headers=headers) as response:
        assert (await response.json())["status"] == "ok"
