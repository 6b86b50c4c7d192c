"""A webhook gets only what it asked for, and no sooner than its receiver allows."""

import asyncio
import time
from datetime import datetime
from email.utils import formatdate

import pytest

from tests.support.upstream import reply
from tests.support.webhooks import drained, shows, subscribe, unsubscribe  # noqa: F401

pytestmark = pytest.mark.usefixtures("unsubscribe")
HOLD = {"always": {"when": "true", "then": "hold"}}


def told(upstream, path):
    events = [request.json for request in upstream.seen(path)]
    events = [each for event in events for each in event["data"].get("events", [event])]
    return sorted(event["data"].get("tool", event["type"]) for event in events)


async def test_an_event_must_pass_every_filter_and_have_its_field(project, upstream, clock):
    await subscribe(project, "/all")
    await subscribe(project, "/groups", groups=["finance", "legal"])
    await subscribe(project, "/tiers", tiers=["Admin"])
    await subscribe(project, "/tools", tools=["re[fs]*"])
    both = await subscribe(project, "/both", groups=["ops"], tools=["re*"], max_per_minute=2)
    await project.tool("refund", "financial", approvers={"group": "finance"}, rules=HOLD)
    await project.tool("deploy", "admin", approvers={"group": "ops"})
    await project.tool("restart", "admin")
    await project.tool("read", "read_only")
    await project.open_run("short", budget={"max_calls": 1})
    for tool in ("refund", "deploy", "restart"):
        await project.call(tool)
    await project.call("read", run="short")
    await project.post(f"/v1/webhooks/{both['id']}/test", project.admin)

    await drained(project, clock)

    assert told(upstream, "/all") == ["deploy", "refund", "restart", "run.budget_warning"]
    assert told(upstream, "/groups") == ["refund"]
    assert told(upstream, "/tiers") == ["deploy", "restart"]
    assert told(upstream, "/tools") == ["refund", "restart"]
    assert told(upstream, "/both") == ["webhook.test"]


async def test_the_cli_sets_filters_and_lists_them(project, gateway, terminal, upstream):
    def run(*words):
        access = {"TIERGATE_URL": gateway.url, "TIERGATE_TOKEN": project.admin}
        return asyncio.to_thread(terminal.output, "webhooks", *words, **access)

    await run("add", upstream.url, "--group=ops,legal", "--tier=read-only", "--tool=pay*")

    (hook,) = (await project.get("/v1/webhooks"))["items"]
    assert [hook[name] for name in ("groups", "tiers", "tools", "events")] == [
        ["legal", "ops"],
        ["read_only"],
        ["pay*"],
        None,
    ]
    assert "pay*" in await run("list")


async def test_a_webhook_that_could_not_work_is_refused_by_name(project, upstream):
    for fields, named in [
        ({"tiers": ["gold"]}, "gold"),
        ({"groups": []}, "groups"),
        ({"tools": ["a\0"]}, "tool"),
        ({"url": None}, "`url`"),
        ({"routing_key": "k"}, "`routing_key`"),
        ({"format": "pagerduty"}, "`routing_key`"),
        ({"format": "pagerduty", "routing_key": "k", "events": ["run.paused"]}, "opened"),
        ({"format": "slack_app", "channel": "C1"}, "`url`"),
        ({"format": "slack_app", "channel": "C1", "url": None}, "SLACK_BOT_TOKEN"),
    ]:
        answer = await project.post("/v1/webhooks", project.admin, {"url": upstream.url, **fields})

        assert (answer.code, named in answer["detail"]) == (422, True), answer


@pytest.mark.parametrize(("asked", "seconds"), [("900", 900), ("date", 900), ("999999", 3600)])
async def test_retry_after_pauses_the_whole_webhook(project, upstream, clock, asked, seconds):
    asked = formatdate(time.time() + seconds, usegmt=True) if asked == "date" else asked
    upstream.script("/hook", reply(429, headers={"Retry-After": asked}), reply(200))
    hook = await subscribe(project)
    await project.post(f"/v1/webhooks/{hook['id']}/test", project.admin)
    until = datetime.fromisoformat(await shows(project, "paused_until")).timestamp()
    assert until - await clock.now() == pytest.approx(seconds, abs=120)

    await clock.advance(seconds - 300)
    await subscribe(project, "/other")
    await project.tool("restart", "admin")
    await project.call("restart")
    await upstream.wait_for("/other")
    assert len(upstream.seen("/hook")) == 1

    await clock.advance(300)
    await drained(project, clock)
    assert told(upstream, "/hook") == ["restart", "webhook.test", "webhook.test"]
