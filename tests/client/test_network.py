"""On a bad network nothing happens twice, and the model is told only what is known."""

import asyncio

import pytest

import tiergate
from tests.support.gateway import eventually, free_port
from tests.support.upstream import hang, reply, reset

NO_DATABASE = {"status": "unavailable", "executed": "no", "retryable": True, "terminate": False}
UNKNOWN = ("outcome_unknown", "unknown", False)


def verdict(envelope):
    return envelope.status, envelope.executed, envelope.retryable


async def test_a_call_that_never_left_may_be_sent_again(connect, sync):
    client = await connect(sync=sync, url=f"http://127.0.0.1:{free_port()}", attempts=1)

    assert verdict(await client.call("act")) == ("unavailable", "no", True)
    with pytest.raises(tiergate.GatewayError) as failed:
        await client.join_run("r").report_usage(tokens=1)
    assert not failed.value.may_have_applied


async def test_a_lost_answer_is_fetched_under_the_same_key(project, upstream, proxy, connect, sync):
    await project.tool("act", "mutation", policy={"dedupe": "none"})
    proxy.on("/calls", proxy.lose_answer)

    envelope = await (await connect(sync=sync, url=proxy.url)).call("act")

    assert (envelope.status, envelope.result, len(upstream.requests)) == ("ok", {"n": 1}, 1)


async def test_a_call_that_outlasts_its_connection_is_waited_for(project, upstream, proxy, connect):
    await project.tool("act", "mutation")
    release = asyncio.Event()
    upstream.script("/act", reply(json="done", until=release))

    async def give_up(request):
        proxy.abandoned = asyncio.create_task(proxy.forward(request))
        await upstream.wait_for("/act")
        return await reply(504, body="Gateway Timeout")(request)

    async def is_waiting():
        return any(request.method == "GET" for request in proxy.requests)

    proxy.on("/calls", give_up)
    calling = asyncio.create_task((await connect(url=proxy.url)).call("act"))
    await eventually(is_waiting)
    release.set()

    assert ((await calling).result, len(upstream.requests)) == ("done", 1)
    await proxy.abandoned


@pytest.mark.parametrize(
    "second",
    [reset(), reply(503, json=NO_DATABASE)],
    ids=["silence", "a gateway that cannot look the key up"],
)
async def test_a_write_that_landed_is_never_called_not_executed(
    project, upstream, proxy, connect, second
):
    await project.tool("act", "mutation")
    proxy.on("/calls", proxy.lose_answer, second)
    client = await connect(url=proxy.url, attempts=2)

    assert verdict(await client.call("act", key="k")) == UNKNOWN
    assert (await client.call("act", key="k")).status == "ok"
    assert len(upstream.requests) == 1


async def test_what_a_proxy_says_is_no_verdict_and_its_redirect_is_not_followed(upstream, connect):
    client = await connect(url=upstream.url, attempts=1, timeout=0.2)

    for step in [
        reply(200, body="<html>Sign in</html>"),
        reply(200, json={"status": "ok"}),
        reply(503, body="<html>No backend</html>"),
        reply(307, headers={"Location": f"{upstream.url}/elsewhere"}),
        hang(),
    ]:
        upstream.script("/v1/tools/act/calls", step)
        envelope = await client.call("act")
        assert verdict(envelope) == UNKNOWN
        assert "html" not in envelope.to_json()

    assert upstream.seen("/elsewhere") == []


async def test_a_held_call_that_is_lost_from_sight_may_have_run(project, proxy, connect):
    await project.tool("act", "admin")
    client = await connect(url=proxy.url)
    held = await client.call("act")
    proxy.on(held.call_id, reply(403, body="Blocked"))

    assert verdict(await client.call("act", wait=30)) == ("pending_approval", "unknown", True)


async def test_usage_and_extensions_are_never_counted_twice(proxy, connect):
    proxy.on("/runs/r", proxy.lose_answer)
    run = await (await connect(url=proxy.url)).open_run("r", budget={"max_calls": 10})
    proxy.on("/usage", proxy.lose_answer)
    proxy.on("/extend", proxy.lose_answer)

    for change in (run.report_usage(tokens=5), run.extend(max_calls=5)):
        with pytest.raises(tiergate.GatewayError) as failed:
            await change
        assert failed.value.may_have_applied

    seen = await run.read()
    assert (seen["usage"]["tokens"], seen["budget"]["max_calls"]) == (5, 15)


def counted(runs):
    @tiergate.tool(tier="mutation")
    def act():
        runs.append(1)
        return "done"

    return act


async def test_a_lost_proceed_runs_nothing_and_leaves_it_to_the_gateway(
    project, clock, proxy, connect
):
    runs = []
    proxy.on("/calls", proxy.lose_answer)

    envelope = await (await connect(counted(runs), url=proxy.url)).call("act")

    assert (envelope.status, runs, proxy.sent("/result")) == ("in_progress", [], [])
    assert "has not run" in envelope.message
    await clock.advance(31)
    await project.becomes(envelope.call_id, "outcome_unknown")


async def test_a_report_is_resent_and_its_function_is_not_run_again(proxy, connect):
    runs = []
    proxy.on("/result", reset())

    envelope = await (await connect(counted(runs), url=proxy.url)).call("act")

    assert (envelope.status, envelope.message, envelope.attempts, runs) == ("ok", None, 1, [1])


async def test_the_model_hears_that_a_function_ran_though_the_gateway_does_not(proxy, connect):
    @tiergate.tool(tier="mutation")
    def fail():
        raise OSError("The disk is full")

    client = await connect(counted([]), fail, url=proxy.url, attempts=1)
    proxy.on("/result", reset(), reset())

    worked, failed = await client.call("act"), await client.call("fail")

    assert (*verdict(worked), worked.result) == ("ok", "yes", False, "done")
    assert "may not have recorded" in worked.message
    assert verdict(failed) == ("tool_error", "unknown", False)
    assert "OSError: The disk is full" in failed.message
