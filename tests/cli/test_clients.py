import asyncio
import json
import secrets
import socket
from decimal import Decimal
from functools import partial

import aiohttp
import pytest

from tests.support.upstream import Upstream, reply

MANIFEST = """
name: shop
tools:
  - name: refund
    tier: financial
    upstream: {kind: http, url: "${URL}/refund", headers: {X-Key: "${KEY}"}}
  - name: lookup
    tier: read_only
    upstream: {kind: http, url: "${URL}/lookup"}
"""


@pytest.fixture(scope="module")
def local_gateway(terminal):
    with terminal.serve() as process:
        yield process


class Shop:
    """A project of its own on the local gateway, with an operator and an agent."""

    def __init__(self, terminal, url, upstream, manifest):
        self.upstream, self.manifest, self._terminal, self._url = upstream, manifest, terminal, url
        project = secrets.token_hex(4)
        self._variables = {"TIERGATE_PROJECT": project, "URL": upstream.url, "KEY": "hunter2"}
        self.output, self.json, self.error = (
            partial(self._run, method)
            for method in (terminal.output, terminal.json, terminal.error)
        )
        options = ("--subject=bot", "--role=agent", "--tier=read_only,financial")
        self.token = terminal.output("token", *options, **self._variables).strip()

    async def _run(self, method, *arguments, **variables):
        # In a thread, so that the upstream can answer meanwhile.
        return await asyncio.to_thread(method, *arguments, **self._variables | variables)

    async def call(self, tool, arguments="{}", run_id="task-1", **fields):
        async with aiohttp.request(
            "POST",
            f"{self._url}/v1/tools/{tool}/calls",
            headers={"Authorization": f"Bearer {self.token}"},
            json={"arguments": arguments, "run_id": run_id, **fields},
        ) as response:
            return await response.json()

    async def hold(self, arguments="{}", **fields):
        return (await self.call("refund", arguments, **fields))["escalation_id"]


@pytest.fixture
async def shop(terminal, local_gateway, tmp_path):
    (tmp_path / "shop.yaml").write_text(MANIFEST)
    async with Upstream() as upstream:
        shop = Shop(terminal, local_gateway.url, upstream, tmp_path / "shop.yaml")
        await shop.output("apply", shop.manifest)
        yield shop


async def test_apply_shows_the_difference_and_no_secret(shop):
    shop.manifest.write_text(MANIFEST.replace("financial", "admin").split("  - name: lookup")[0])
    planned = await shop.output("apply", shop.manifest, "--dry-run", "--prune", KEY="hunter3")
    assert '"financial" -> "admin"' in planned
    assert "removed   tool lookup" in planned
    assert "hunter" not in planned
    assert "financial" in await shop.output("tools", "list")

    await shop.output("apply", shop.manifest)
    assert "tier: admin" in await shop.output("tools", "show", "refund")
    assert len((await shop.json("tools", "list"))["items"]) == 2
    assert len((await shop.output("tools", "versions", "refund")).splitlines()) == 3


async def test_a_broken_manifest_gets_one_line(shop):
    assert "line 6: the variable KEY is not set" in await shop.error(
        "apply", shop.manifest, KEY=None
    )
    shop.manifest.write_text(MANIFEST.replace("tier: read_only", "tier: read_only\n    colour: 1"))
    assert "colour" in await shop.error("apply", shop.manifest)


async def test_a_tool_is_quarantined_and_deleted(shop):
    await shop.output("tools", "disable", "lookup", "--reason", "leaks")
    assert (await shop.call("lookup"))["status"] == "disabled"
    await shop.output("tools", "enable", "lookup")
    assert (await shop.call("lookup"))["status"] == "ok"
    await shop.output("tools", "delete", "lookup")
    assert "no tool" in await shop.error("tools", "show", "lookup")
    assert "not a name" in await shop.error("tools", "show", "refund/versions")
    [line] = [line for line in (await shop.output("audit", "list")).split("\n") if "leaks" in line]
    assert "local:" in line


async def test_policy_is_patched_inline_or_from_a_file(shop, tmp_path):
    (tmp_path / "policy.yaml").write_text("tiers: {compute: {max_attempts: 7}}")
    await shop.output("policy", "patch", tmp_path / "policy.yaml")
    await shop.output("policy", "patch", '{"tiers": {"admin": {"max_attempts": 9}}}')
    tiers = (await shop.json("policy", "show"))["tiers"]
    assert (tiers["compute"]["max_attempts"], tiers["admin"]["max_attempts"]) == (7, 9)
    assert "not valid JSON" in await shop.error("policy", "patch", "{tiers}")


async def test_an_approver_sees_the_exact_arguments_as_text(shop):
    memo = f"[red]:x:[/]\x1b[2J\x9b\u202e\n{'long ' * 500}é"
    arguments = f'{{"amount": 0.10, "id": {10**30}, "memo": {json.dumps(memo)}}}'
    escalation = await shop.hold(arguments, note="\x1b]0;x\x07\nstate: approved")
    shown = await shop.output("escalations", "show", escalation)
    listed = await shop.output("runs", "calls", "task-1")
    assert (shown + listed).replace("\n", "").isprintable()
    assert "\nstate: approved" not in shown
    assert '"amount": 0.10' in shown
    printed, _ = json.JSONDecoder(parse_float=Decimal).raw_decode(
        shown.split("arguments:\n    ")[1]
    )
    assert printed == json.loads(arguments, parse_float=Decimal)

    await shop.call("lookup", {"q": "[red]:x:[/]"})
    assert "[red]:x:[/]" in await shop.output("runs", "calls", "task-1")


async def test_approve_and_retry_show_the_outcome(shop):
    shop.upstream.script("/refund", reply(404), reply(json={"refund": "re_1"}, delay=0.2))
    escalation = await shop.hold()
    assert escalation in await shop.output("escalations", "list")
    assert "status: not_found" in await shop.output("escalations", "approve", escalation)
    assert '"refund": "re_1"' in await shop.output("escalations", "retry", escalation)
    assert shop.upstream.seen("/refund")[0].headers["X-Key"] == "hunter2"
    assert await shop.output("escalations", "list") == "Nothing to list.\n"
    assert escalation in await shop.output("escalations", "list", "--state", "all")
    assert "approved" in await shop.error("escalations", "approve", escalation)


async def test_a_denial_reaches_the_agent(shop):
    await shop.output("escalations", "deny", await shop.hold(), "--reason", "Wrong customer")
    assert "Wrong customer" in (await shop.call("refund"))["message"]


async def test_an_unknown_outcome_is_resolved_only_explicitly(shop):
    shop.upstream.script("/refund", reply(500))
    await shop.output("escalations", "approve", await shop.hold())
    [unknown] = (await shop.json("escalations", "list", "--kind", "outcome_unknown"))["items"]
    assert "--not-executed" in await shop.error("escalations", "resolve", unknown["id"])
    resolved = await shop.json("escalations", "resolve", unknown["id"], "--executed")
    assert resolved["outcome"]["executed"] == "yes"


async def test_runs_are_listed_across_pages_and_ended(shop):
    await asyncio.gather(*(shop.call("lookup", run_id=f"task-{n}") for n in range(205)))
    page = await shop.json("runs", "list", "--limit", 203)
    assert len({run["id"] for run in page["items"]}) == 203
    assert page["next_cursor"]
    await shop.output("runs", "close", "task-1", "--outcome", "done")
    await shop.output("runs", "kill", "task-2")
    assert "Outcome: done" in await shop.output("runs", "show", "task-1")
    killed = await shop.json("runs", "list", "--state", "killed")
    assert [run["id"] for run in killed["items"]] == ["task-2"]


async def test_a_given_token_is_used_until_it_is_revoked(shop, local_gateway):
    as_agent = {"TIERGATE_URL": f"{local_gateway.url}/", "TIERGATE_TOKEN": shop.token}
    assert "needs the role admin" in await shop.error("policy", "show", **as_agent)
    await shop.output("revocations", "add", "--subject", "bot")
    assert "bot" in await shop.output("revocations", "list")
    assert "revoked. Set TIERGATE_TOKEN" in await shop.error("tools", "list", **as_agent)


@pytest.mark.parametrize("command", ["project disable", "runs export task-1", "connect"])
async def test_a_project_that_the_token_is_not_for_stops_the_command(shop, command):
    token = await shop.output("token", "--subject=ops", "--role=admin")

    line = await shop.error(*command.split(), "--project=staging", TIERGATE_TOKEN=token)

    assert "Use a token for staging" in line
    assert (await shop.call("lookup"))["status"] == "ok"


async def test_an_expired_token_gets_one_line(shop):
    token = await shop.output("token", "--subject=ops", "--role=admin", "--ttl=0.001")
    assert "expired; get a new one" in await shop.error("tools", "list", TIERGATE_TOKEN=token)


async def test_a_webhook_is_added_tested_and_deleted(shop):
    url = f"{shop.upstream.url}/hook"
    added = await shop.output("webhooks", "add", url, "--event", "run.paused,agent.surge")
    [hook] = (await shop.json("webhooks", "list"))["items"]
    assert (hook["id"] in added, "whsec_" in added) == (True, True)
    assert (hook["events"], hook["secret"]) == (["agent.surge", "run.paused"], None)

    assert await shop.json("webhooks", "test", hook["id"]) == {"id": hook["id"], "queued": True}
    await shop.upstream.wait_for("/hook")
    assert shop.upstream.url in await shop.output("webhooks", "list")

    assert await shop.json("webhooks", "delete", hook["id"]) == {"id": hook["id"], "deleted": True}
    assert "no webhook" in await shop.error("webhooks", "delete", hook["id"])


async def test_the_local_token_goes_to_no_other_address(shop):
    assert "Set TIERGATE_TOKEN" in await shop.error("tools", "list", TIERGATE_URL=shop.upstream.url)
    assert shop.upstream.requests == []


async def test_a_wrong_address_gets_one_line(shop):
    async def error(url):
        return await shop.error(
            "tools", "list", TIERGATE_URL=url, TIERGATE_TOKEN="t", TIERGATE_PROJECT=None
        )

    shop.upstream.script("/v1/tools", reply(302, headers={"Location": "/login"}))
    assert "answered 302, but not as Tiergate" in await error(shop.upstream.url)
    assert "must look like" in await error("localhost:8080")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "No answer from" in await error(f"http://127.0.0.1:{unheard.getsockname()[1]}")


async def test_two_of_a_group_edit_a_call_and_grant_the_next(shop):
    needs_two = "    approvers: {group: finance, count: 2}\n    upstream"
    shop.manifest.write_text(MANIFEST.replace("    upstream", needs_two, 1))
    await shop.output("apply", shop.manifest)
    member = ("token", "--role=approver", "--group=sales,finance", "--subject")
    fay, gus = [(await shop.output(*member, name)).strip() for name in ("fay", "gus")]
    approve = ("escalations", "approve", await shop.hold('{"amount": 9.50}'))
    grant = ("--grant", '{"scope": "run", "seconds": 60}')

    first = await shop.output(
        *approve, *grant, "--arguments", '{"amount": 0.10}', TIERGATE_TOKEN=fay
    )
    second = await shop.output(*approve, *grant, "--revision", 1, TIERGATE_TOKEN=gus)

    assert ("1 more from finance" in first, "--revision 1" in first) == (True, True)
    assert [request.body for request in shop.upstream.requests] == [b'{"amount":0.10}']
    assert (await shop.call("refund", '{"to": "a", "amount": 0.10}'))["status"] == "ok"
    (listed,) = (await shop.json("grants", "list"))["items"]
    assert (listed["id"] in second, listed["id"] in await shop.output("grants", "list")) == (
        True,
        True,
    )
    await shop.output("grants", "revoke", listed["id"])
    held = await shop.call("refund", '{"to": "b"}')
    withdrawn = await shop.json("calls", "withdraw", held["call_id"], TIERGATE_TOKEN=shop.token)
    assert (held["status"], withdrawn["status"]) == ("pending_approval", "denied")


async def test_a_customers_calls_are_listed_and_erased(shop):
    shop.manifest.write_text(MANIFEST + "    labels: {customer: args.id}\n")
    await shop.output("apply", shop.manifest)
    found = await shop.call("lookup", {"id": "cus_1", "note": "\x1b[2J"})
    other = await shop.call("lookup", {"id": "cus_2"})

    listed = await shop.output("calls", "list", "--label=customer:cus_1", "--since=1h")
    assert (found["call_id"] in listed, other["call_id"] in listed) == (True, False)
    assert "\x1b" not in listed
    assert "since" in await shop.error("calls", "list", "--since=lately")
    assert "Calls erased: 1." in await shop.output("erase", "customer:cus_1")
    assert "cus_1" not in await shop.output("calls", "list")
