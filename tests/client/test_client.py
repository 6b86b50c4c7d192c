"""A host opens a run, calls tools in it, and steers it."""

import asyncio
import json
from decimal import Decimal

import pytest

import tiergate
from tests.support.gateway import eventually
from tests.support.project import SPEND
from tests.support.upstream import reply


async def test_a_run_is_opened_used_extended_and_closed(project, connect, sync):
    await project.tool("search", "read_only")
    client = await connect(sync=sync)

    async with await client.open_run("a b?c#d%2F é", goal="Find", budget={"max_calls": 1}) as run:
        first, over = await run.call("search", {"q": 1}), await run.call("search", {"q": 2})
        await run.extend(max_calls=5)
        after = await run.call("search", {"q": 2})
        usage = (await run.report_usage(tokens=7, cost_usd=Decimal("0.10")))["usage"]

    assert (first.status, first.run_id) == ("ok", "a b?c#d%2F é")
    assert (over.status, over.terminate, after.status) == ("budget_exceeded", True, "ok")
    assert (usage["tokens"], usage["cost_usd"]) == (7, Decimal("0.10"))
    seen = await run.read()
    assert (seen["state"], seen["goal"]) == ("closed", "Find")


async def test_an_exception_closes_the_run_and_goes_on_its_way(connect, sync):
    run = await (await connect(sync=sync)).open_run()

    with pytest.raises(KeyError):
        async with run:
            raise KeyError("private")

    assert (await run.read())["outcome"] == {"reason": "error", "type": "KeyError"}


async def test_numbers_stay_exact_both_ways(project, upstream, connect):
    await project.tool("echo", "read_only")
    text = '{"cents":0.10,"big":123456789012345678901234567890}'
    upstream.script("/echo", reply(body=text, headers={"Content-Type": "application/json"}))
    client = await connect()

    from_text = await client.call("echo", text)
    await client.call("echo", from_text.result)

    assert [request.body.decode() for request in upstream.seen("/echo")] == [text, text]
    assert text in from_text.to_json()


async def test_whatever_a_model_invents_gets_an_observation(project, upstream, connect):
    await project.tool("act", "mutation")
    run = await (await connect()).open_run()
    names = ["", ".", "..", "act/", "/act", "act ", "%61ct", "act?x", "act#", "\ud800", "é" * 9000]

    for name in names:
        assert (await run.call(name)).status == "unknown_tool", name
    for arguments in ['{"a": ', "[1]", "\ud800", {"a": float("nan")}, {"a": object()}]:
        refused = await run.call("act", arguments)
        assert (refused.status, refused.executed) == ("bad_request", "no"), arguments

    assert (await run.read())["usage"]["calls"] == len(names)
    assert upstream.requests == []
    assert (await run.call("act", "")).status == "ok"


async def test_a_hosts_key_names_its_call(project, connect):
    await project.tool("search", "read_only")
    client = await connect()

    for key in ['call "1" \\', "鍵" * 255]:
        first, again = [await client.call("search", {"q": key}, key=key) for _ in range(2)]
        assert (first.status, again.call_id, again.replayed) == ("ok", first.call_id, True)


async def test_tools_are_listed_as_a_vendors_library_can_send_them(project, connect):
    schema = {"type": "object", "properties": {"n": {"maximum": 0.5}}}
    await project.tool("search", "read_only", input_schema=schema)
    client = await connect()

    assert (await client.list_tools())[0]["tier"] == "read_only"
    assert (await client.list_tools(format="anthropic"))[0]["input_schema"] == schema
    assert '"maximum": 0.5' in json.dumps(await client.list_tools(format="openai"))


async def test_the_list_of_tools_is_followed_to_its_end(project, proxy, connect):
    for name in ("c", "a", "b"):
        await project.tool(name, "read_only")
    first = await project.get("/v1/tools?format=anthropic&limit=2")
    proxy.on("/v1/tools", reply(json=first))

    tools = await (await connect(url=proxy.url)).list_tools(format="anthropic")

    assert (len(first["items"]), [tool["name"] for tool in tools]) == (2, ["a", "b", "c"])


async def test_a_run_bound_token_calls_in_its_run_and_steers_nothing(project, connect):
    await project.tool("search", "read_only")
    await project.tool("act", "mutation")
    run = await (await connect()).open_run()
    agent = await connect(token=await run.issue_token(tiers=["read_only"]))

    assert (await agent.call("search")).run_id == run.id
    assert (await agent.call("act")).status == "forbidden"
    with pytest.raises(tiergate.GatewayError, match="needs the role") as refused:
        await agent.join_run(run.id).extend(max_calls=1)
    assert (refused.value.status_code, refused.value.may_have_applied) == (403, False)


@pytest.mark.parametrize(
    ("action", "status", "sent"), [("approve", "ok", 1), ("deny", "denied", 0)]
)
async def test_waiting_brings_a_persons_decision(
    project, upstream, proxy, connect, action, status, sent
):
    await project.tool("pay", "financial", spend=SPEND)
    run = await (await connect(url=proxy.url)).open_run()
    held = await run.call("pay", {"amount": 500}, wait=0.1)
    assert (held.status, held.executed) == ("pending_approval", "no")

    waiting = asyncio.create_task(run.call("pay", {"amount": 500}, wait=30))
    await proxy.wait_for(f"/v1/calls/{held.call_id}", len(proxy.sent(held.call_id)) + 2)
    await project.decide({"escalation_id": held.escalation_id}, action, reason="Checked.")

    assert ((await waiting).status, len(upstream.requests)) == (status, sent)
    assert len(proxy.sent("/calls")) == 3, "waiting must not use up the agent's resends"


@pytest.mark.parametrize(("sub", "run"), [("agent-1", "run-2"), ("agent-2", None)])
async def test_waiting_follows_a_twin_of_another_run_or_agent(project, proxy, connect, sub, run):
    await project.tool("pay", "financial", spend=SPEND)
    await project.open_run(agents=["agent-1", "agent-2"])
    held = await project.call("pay", {"amount": 500})
    path, token = (
        f"/v1/calls/{held['call_id']}",
        project.token(sub, "agent", tiers=["financial"], run=run),
    )
    joiner = (await connect(url=proxy.url, token=token)).join_run(run or "run-1")
    assert (await project.get(path, token)).code == 404

    waiting = asyncio.create_task(joiner.call("pay", {"amount": 500}, wait=30))
    await proxy.wait_for(path, 2, timeout=10)
    await project.decide(held, "approve")

    assert ((await waiting).status, len(project.upstream.requests)) == ("ok", 1)
    assert (await project.get(path, project.token("agent-3", "agent"))).code == 404


async def test_waiting_brings_the_outcome_of_a_twin_in_flight(project, upstream, proxy, connect):
    await project.tool("act", "mutation")
    release = asyncio.Event()
    upstream.script("/act", reply(json="done", until=release))
    client = await connect(url=proxy.url)
    first = asyncio.create_task(client.call("act"))
    await upstream.wait_for("/act")

    second = asyncio.create_task(client.call("act", wait=30))

    async def is_waiting():
        return any(request.method == "GET" for request in proxy.requests)

    await eventually(is_waiting)
    release.set()

    assert [(each.result, each.replayed) for each in await asyncio.gather(first, second)] == [
        ("done", False),
        ("done", True),
    ]


async def test_what_a_later_gateway_adds_reaches_the_model(upstream, connect):
    sent = {"status": "deferred", "executed": "no", "retryable": True, "terminate": False}
    sent |= {"queue": {"place": 3}, "final": "B", "extra": 1}
    upstream.script("/gate/v1/tools/act/calls", reply(202, json=sent))

    envelope = await (await connect(url=f"{upstream.url}/gate")).call("act")

    assert (envelope.status, envelope.extra["queue"]) == ("deferred", {"place": 3})
    assert envelope.final is False
    assert json.loads(envelope.to_json()).items() >= sent.items()


@pytest.mark.parametrize("missing", ["TIERGATE_URL", "TIERGATE_TOKEN"])
def test_a_missing_setting_is_named(monkeypatch, upstream, missing):
    monkeypatch.setenv("TIERGATE_URL", upstream.url)
    monkeypatch.setenv("TIERGATE_TOKEN", "token")
    monkeypatch.delenv(missing)

    with pytest.raises(ValueError, match=missing):
        tiergate.Client()


async def test_a_run_id_that_would_name_another_route_is_refused(connect):
    client = await connect()

    for run_id in ["", "..", "other/kill"]:
        with pytest.raises(ValueError, match="run id"):
            await client.open_run(run_id)


async def test_a_held_call_is_withdrawn_or_comes_back_edited(project, connect, sync):
    await project.tool("grant", "admin")
    client = await connect(sync=sync)
    unwanted, wanted = [await client.call("grant", {"role": role}) for role in ("root", "owner")]

    withdrawn = await client.withdraw(unwanted.call_id)
    await project.decide(vars(wanted), "approve", arguments={"role": "reader"})
    edited = await client.call("grant", {"role": "owner"})

    assert (withdrawn.status, withdrawn.executed) == ("denied", "no")
    assert (edited.status, edited.edited_arguments) == ("ok", {"role": "reader"})
    assert '"edited_arguments":{"role":"reader"}' in edited.to_json()
    with pytest.raises(tiergate.GatewayError, match="Only a held call"):
        await client.withdraw(wanted.call_id)


async def test_two_approvers_edit_a_call_and_grant_the_next(project, connect, sync):
    await project.tool("pay", "financial", spend=SPEND, approvers={"count": 2})
    held = await project.call("pay", {"to": "a", "amount": 500})
    first, second = [
        await connect(sync=sync, token=project.token(name, "approver")) for name in ("one", "two")
    ]
    grant = {"scope": "run", "seconds": 60}

    (waiting,) = await first.list_escalations()
    voted = await first.decide(waiting["id"], "approve", arguments={"amount": 300}, grant=grant)
    with pytest.raises(tiergate.GatewayError, match="revision"):
        await second.decide(waiting["id"], "approve")
    done = await second.decide(
        waiting["id"], "approve", revision=voted["revision"], grant=grant, wait=20
    )

    assert (voted["state"], done["outcome"]["call_id"]) == ("pending", held["call_id"])
    assert (await project.call("pay", {"to": "a", "amount": 200}))["status"] == "ok"
