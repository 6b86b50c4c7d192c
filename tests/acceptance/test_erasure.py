"""Finding the calls about one customer, erasing them, and keeping redacted values sealed."""

import asyncio
from urllib.parse import urlsplit

import pytest

from tests.support.postgres import run_program
from tests.support.project import SPEND, Project
from tests.support.upstream import reply

ROOMY = {"max_calls_per_run": 10**4, "max_calls_per_minute": 10**4}


@pytest.fixture
def who(project):
    """A value that no other test stores."""
    return f"cus_{project.name[1:]}"


@pytest.fixture
def dump(gateway, postgres):
    async def everything():
        # Past any PgBouncer, since this pg_dump has no TLS.
        url = postgres.url.replace("/postgres?", f"{urlsplit(gateway.database_url).path}?")
        return (await asyncio.to_thread(run_program, "pg_dump", "--data-only", url)).decode()

    return everything


async def register(project, **more):
    fields = {"spend": SPEND, "labels": {"customer": "args.customer"}, "policy": ROOMY}
    await project.tool("refund", "financial", **fields | more)


async def refund(project, customer, amount, **options):
    arguments = {"customer": customer, "amount": amount} | options.pop("more", {})
    return await project.call("refund", arguments, **options)


async def erase(project, value, name="customer"):
    return await project.post("/v1/erasures", project.admin, {"label": f"{name}:{value}"})


async def found(project, query, token=None):
    return [call["call_id"] for call in (await project.get(f"/v1/calls?{query}", token))["items"]]


async def test_calls_are_found_by_each_filter(project, clock):
    await register(project, rules={"odd": {"when": "args.amount == 13", "then": "refuse"}})
    await project.tool("read", "read_only")
    other = project.token("agent-2", "agent", tiers=["financial"])
    first, odd = await refund(project, "a:b c", 5), await refund(project, "cus_2", 13)
    held = await refund(project, "a:b c", 500, token=other, run="run-2")
    read = await project.call("read", {"text": '"verdict":{"status":"forbidden"'})
    first, odd, held, read = (call["call_id"] for call in (first, odd, held, read))
    at = (await project.get("/v1/calls?rule=odd"))["items"][0]["created_at"]

    assert await found(project, "") == [read, held, odd, first]
    assert await found(project, "label=customer:a:b%20c") == [held, first]
    assert await found(project, "label=customer:a:b%20c&agent=agent-1") == [first]
    assert await found(project, "label=customer:cus_2&rule=odd") == [odd]
    assert await found(project, "label=customer:a:b%20c&rule=odd") == []
    page = await project.get("/v1/calls?label=customer:a:b%20c&limit=1")
    assert await found(project, f"label=customer:a:b%20c&cursor={page['next_cursor']}") == [first]
    assert await found(project, "tool=read") == [read]
    assert await found(project, "status=forbidden") == await found(project, "rule=odd") == [odd]
    assert await found(project, "status=pending_approval") == [held]
    assert await found(project, "until=2020-01-01") == []
    assert (await found(project, f"since={at}"))[:2] == [read, held]
    assert await found(project, "", other) == [held]
    page = await project.get("/v1/calls?limit=3")
    assert await found(project, f"cursor={page['next_cursor']}") == [first]
    for wrong in ("label=cus_1", "status=fine", "since=yesterday", "tool=%00"):
        answer = await project.get(f"/v1/calls?{wrong}")
        assert (answer.code, answer["detail"][:4]) == (422, wrong[:4])


async def test_only_a_reviewer_finds_a_call_by_what_was_looked_up(project, upstream):
    upstream.script("/charge", reply(json={"customer": "cus_9"}))
    await project.tool("charge", "read_only")
    lookups = {"charge": {"tool": "charge"}}
    await register(project, lookups=lookups, labels={"customer": "lookups.charge.customer"})
    paid = await project.call("refund", {"amount": 5})

    assert await found(project, "label=customer:cus_9", project.approver) == [paid["call_id"]]
    assert await found(project, "label=customer:cus_9", project.agent) == []
    assert await found(project, "label=customer:cus_9", project.host) == []


async def test_after_an_erasure_the_value_is_nowhere_in_a_dump(project, upstream, who, dump):
    own = f"private-{project.name}"
    upstream.script("/charge", reply(json={"customer": who, "street": own}))
    upstream.script(
        "/refund", reply(json={"to": own}), reply(400, json={"error": f"{own} is gone"})
    )
    upstream.script("/list", reply(json={who: [f"{who}0", f"see\n{who.upper()}, x%20{who}"]}))
    await project.tool("charge", "read_only")
    await project.tool("list", "read_only")
    await register(project, lookups={"charge": {"tool": "charge"}})
    await project.post("/v1/webhooks", project.admin, {"url": f"{upstream.url}/hook"})
    await project.open_run(goal=f"Help {who}")
    await refund(project, who, 5, key=f"pay-{own}")
    await refund(
        project,
        who,
        6,
        token=project.token("agent-1", "agent", tiers=["financial"], on_behalf_of=who),
    )
    edited = await refund(project, who, 500, more={"memo": own})
    terms = {"scope": "run", "seconds": 900, "when": f"args.customer != '{who}'"}
    await project.decide(edited, "approve", arguments={"amount": 400}, reason=own, grant=terms)
    await project.decide(await refund(project, who, 600), "deny", reason=f"{own}\0")
    listed = await project.call("list", {"q": who}, key=f"list-{who}")
    # A run keeps a copy of a switch's reason, and cuts a long one short.
    for name, reason in (("list", f"{who} asked"), ("charge", f"{'long ' * 98}{who} asked")):
        await project.post(f"/v1/tools/{name}/disable", project.admin, {"reason": reason})
        await project.call(name)
    assert f"{who} asked" in (await project.get("/v1/runs/run-1"))["reason"]
    await project.post("/v1/runs/run-1/usage", project.host, {"progress": f"Paid {who}"})
    await project.post("/v1/runs/run-1/close", project.host, {"outcome": f"{who} is paid"})
    await project.post("/v1/runs/run-1/kill", project.admin, {"reason": f"{who} called"})
    await project.post("/v1/agents/agent-9/disable", project.admin, {"reason": f"for {who}"})
    before = (await project.get("/v1/audit"))["items"]
    assert own in str(before)

    erasure = await erase(project, who)

    assert (erasure.code, erasure["state"], erasure["erased_calls"]) == (200, "done", 4)
    assert (erasure["unsettled"], erasure["kept_in"]) == ([], [])
    left = (await dump()).lower().replace(f"{who}0", "")
    assert [line for line in left.splitlines() if who in line or own in line] == []
    result = (await project.get(f"/v1/calls/{listed['call_id']}"))["result"]
    assert result == {"[erased]": [f"{who}0", "see\n[erased], x%20[erased]"]}
    after = {entry["id"]: entry for entry in (await project.get("/v1/audit"))["items"]}
    for entry in before:
        assert after[entry["id"]] | {"detail": None} == entry | {"detail": None}
    assert "erasure.requested" in [entry["action"] for entry in after.values()]
    assert (await project.get("/v1/grants"))["items"] == []
    assert await found(project, f"label=customer:{who}") == []
    for page in ("runs/run-1", "runs/run-1/calls", "runs/run-1/export", "escalations"):
        assert (await project.get(f"/v1/{page}")).code == 200


async def test_duplicates_keys_denials_and_limits_outlast_an_erasure(project, upstream, who):
    limits = {"two": {"per": ["customer"], "max_calls": 3}}
    await register(project, limits=limits)
    paid = await refund(project, who, 5, key=f"k-{who}")
    edited = await refund(project, who, 500)
    await project.decide(edited, "approve", arguments={"amount": 400})
    await refund(project, who, 500)
    await project.decide(await refund(project, who, 600), "deny", reason="no")
    for _ in range(2):
        await erase(project, who)

    replayed = await refund(project, who, 5, key=f"k-{who}")
    assert (replayed["call_id"], replayed["result"]) == (paid["call_id"], "[erased]")
    assert (await refund(project, who, 7, key=f"k-{who}"))["status"] == "idempotency_conflict"
    for amount, status in ((5, "duplicate"), (400, "duplicate"), (600, "denied")):
        assert (await refund(project, who, amount))["status"] == status
    reworded = await refund(project, who, 5, more={"reason": "again"})
    assert "differs only in wording" in reworded["message"]
    assert "same thing" in reworded["message"]
    assert (await refund(project, who, 9))["status"] == "limit_exceeded"
    assert len(upstream.seen("/refund")) == 2


async def test_an_erased_persons_call_is_not_taken_for_anothers(project, who):
    await project.tool("mail", "communication", labels={"customer": "caller.on_behalf_of"})
    mine, other = (project.token("agent-1", "agent", on_behalf_of=name) for name in (who, "bo"))
    await project.call("mail", {"body": "Hello"}, token=mine)
    await erase(project, who)

    theirs = await project.call("mail", {"body": "Hello"}, token=other)
    assert (await project.decide(theirs, "approve"))["outcome"]["status"] == "ok"
    assert (await project.call("mail", {"body": "Hello"}, token=mine))["status"] == "duplicate"


async def test_an_unsettled_call_is_listed_and_left_and_so_is_a_name(project, upstream, who):
    await register(project)
    held = await refund(project, who, 500, run=f"ticket-{who}")

    erasure = await erase(project, who)

    assert (erasure["unsettled"], erasure["kept_in"]) == ([held["call_id"]], ["run ids"])
    assert await found(project, f"label=customer:{who}") == [held["call_id"]]
    upstream.script("/refund", reply(400))
    await project.decide(held, "approve")
    assert upstream.seen("/refund")[0].json == {"customer": who, "amount": 500}
    assert (await erase(project, who))["erased_calls"] == 1
    retry = await project.decide(held, "retry")
    assert (retry.code, "erased" in retry["detail"]) == (409, True)


async def test_an_erasure_takes_nothing_that_is_about_others(project, http, replicas, upstream):
    neighbour = Project(http, replicas, upstream)
    for each in (project, neighbour):
        await register(each)
        for customer in (42, 43, "cus_1", "cus_12"):
            await refund(each, customer, 42)

    short, usual = await erase(project, 42), await erase(project, "cus_1")

    assert [(e["erased_calls"], e["searched"]) for e in (short, usual)] == [(1, False), (1, True)]
    left = [call["arguments"] for call in (await project.get("/v1/calls"))["items"]]
    assert left == [{"customer": "cus_12", "amount": 42}, {}, {"customer": 43, "amount": 42}, {}]
    assert not any(call["erased"] for call in (await neighbour.get("/v1/calls"))["items"])
    assert (await neighbour.get(f"/v1/erasures/{short['id']}")).code == 404
    misspelt = await erase(project, "cus_12", name="custmer")
    assert (misspelt.code, "customer" in misspelt["detail"]) == (422, True)


async def test_a_runs_stops_quote_no_redacted_value(project, who):
    rules = {"blocked": {"when": "args.amount == 13", "then": "refuse", "message": f"Not {who}."}}
    spend = SPEND | {"max_per_call": 1000}
    await register(project, redact=["/customer", "/amount"], rules=rules, spend=spend)
    for amount in (13, 987654):
        await refund(project, who, amount)

    run = await project.get("/v1/runs/run-1")

    assert [stop["reason"] for stop in run["stops"]] == [
        "A call to refund was stopped. The rule blocked refuses this call. Not [redacted].",
        "A call to refund was stopped. refund may spend at most 1,000 in one call.",
    ]


async def test_redacted_values_are_sealed_at_rest_and_still_sent(project, upstream, who, dump):
    card, new_card = f"4242-{project.name}", f"5555-{project.name}"
    schema = {"type": "object", "properties": {"card": {"type": "string", "maxLength": 20}}}
    labels = {"card": "args.card"}
    await register(project, redact=["/card"], labels=labels, input_schema=schema)
    large = {"card": card, "more": "x" * 300_000}
    upstream.script(
        "/refund", reply(json=large), reply(402, json={"error": f"{new_card} is no good"})
    )
    body = {"arguments": {"card": card, "amount": 5}, "note": f"on {card}"}
    paid = await project.post("/v1/tools/refund/calls", project.agent, body)
    await project.call("refund", {"card": card * 2, "amount": 5})
    held = await project.call("refund", {"card": card, "amount": 500})
    assert card not in await dump()

    await project.decide(held, "approve", arguments={"card": new_card})

    assert [request.json["card"] for request in upstream.seen("/refund")] == [card, new_card]
    assert [line for line in (await dump()).splitlines() if card in line or new_card in line] == []
    again = await project.post("/v1/tools/refund/calls", project.agent, body)
    assert (again["status"], again["result"]) == ("duplicate", large)
    calls = (await project.get(f"/v1/calls?label=card:{card}&status=ok"))["items"]
    assert [(c["call_id"], c["arguments"]["card"]) for c in calls] == [(paid["call_id"], card)]
    await erase(project, card, name="card")
    assert card not in (await project.get("/v1/calls")).text.replace(card * 2, "")
