"""A tool's question to its user, from a server of either generation."""

import asyncio
import json

import httpx2
import pytest
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from tests.mcp.wire import CAPABILITIES, HANDSHAKE, STATELESS, Wire, envelope, text
from tests.support.asking_server import COMMAND
from tests.support.gateway import Gateway, eventually
from tests.support.project import SPEND, Project
from tests.support.scripted_mcp import QUESTION, said

TAKES_FORMS = {CAPABILITIES: {"elicitation": {}}}
YES, NO = {"action": "accept", "content": {}}, {"action": "decline"}


async def register(project, server, tier="mutation", times=1, question=QUESTION, **fields):
    """Gives the list of its effects."""
    effects = []

    async def act(call):
        answers = [await call.ask(question) for _ in range(times)]
        effects.extend([call.params["arguments"]] * (answers == [YES] * times))
        return said("Done." if answers == [YES] * times else "Not done.")

    server.handlers["act"] = act
    await project.tool("act", tier, upstream={"kind": "mcp", "url": server.url}, **fields)
    return effects


async def send(wire, asked=None, answer=YES, *, tool="act", arguments=None, **options):
    """The call, or with `asked` its answer to that result."""
    params = {"name": tool, "arguments": arguments or {"amount": 5}}
    if asked is not None:
        answers = dict.fromkeys(asked["inputRequests"], answer)
        params |= {"requestState": asked["requestState"], "inputResponses": answers}
    found = await wire.send("tools/call", params, meta=TAKES_FORMS, **options)
    return found.get("result", found)


async def test_the_answer_continues_the_same_call_on_another_replica(stateless, project, server):
    effects = await register(project, server, "financial", times=2, spend=SPEND)

    first = await send(stateless)
    second = await send(stateless, first)
    done = await send(stateless, second)

    assert first["resultType"] == second["resultType"] == "input_required"
    assert [each["params"]["message"] for each in first["inputRequests"].values()] == ["Sure?"]
    assert (done["content"], envelope(done)["status"]) == ([text("Done.")], "ok")
    assert [call["call_id"] for call in (await project.get("/v1/calls"))["items"]] == [
        envelope(done)["call_id"]
    ]
    assert envelope(await send(stateless, second))["call_id"] == envelope(done)["call_id"]
    assert envelope(await send(stateless))["status"] == "duplicate"
    assert effects == [{"amount": 5}]


async def test_the_sdks_client_asks_its_user(project, server, gateway):
    effects, heard = await register(project, server), []

    async def answer(context, params):
        heard.append(params.message)
        return types.ElicitResult(action="accept", content={})

    headers = {"Authorization": f"Bearer {project.agent}"}
    async with httpx2.AsyncClient(headers=headers, timeout=30, trust_env=False) as http:
        link = streamable_http_client(f"{gateway.url}/mcp", http_client=http)
        async with Client(link, elicitation_callback=answer) as client:
            result = await client.call_tool("act", {})

    assert (heard, result.content[0].text, effects) == (["Sure?"], "Done.", [{}])


async def test_an_answer_sent_many_times_at_once_has_one_effect(stateless, project, server):
    effects = await register(project, server)
    asked = await send(stateless)

    results = await asyncio.gather(*(send(stateless, asked) for _ in range(8)))

    assert ({envelope(each)["status"] for each in results}, len(effects)) == ({"ok"}, 1)


async def test_an_answer_fits_only_its_own_request(stateless, project, new_server):
    effects = await register(project, new_server)
    asked = await send(stateless)
    others = [
        project.token("agent-2", "agent"),
        project.token("agent-1", "agent", on_behalf_of="b"),
    ]

    refusals = [
        await send(stateless, asked, arguments={"amount": 500}),
        await send(stateless, asked | {"requestState": asked["requestState"][:-9] + '"}'}),
        *[await send(stateless, asked, token=token) for token in others],
    ]

    assert ([each["error"]["code"] for each in refusals], effects) == ([-32602] * 4, [])
    assert envelope(await send(stateless, asked))["status"] == "ok"


async def test_a_persons_time_is_not_the_tools(stateless, project, server):
    await register(project, server, policy={"timeout_seconds": 1})
    asked = await send(stateless)
    await asyncio.sleep(1.3)

    assert envelope(await send(stateless, asked))["status"] == "ok"


@pytest.mark.parametrize(("tier", "again"), [("mutation", "input_required"), ("admin", "complete")])
async def test_after_a_no_only_a_call_of_low_stakes_may_ask_again(
    stateless, project, new_server, tier, again
):
    await register(project, new_server, tier, policy={"approval": "never"})

    declined = await send(stateless, await send(stateless), NO)

    assert declined["content"] == [text("Not done.")]
    assert (twin := await send(stateless))["resultType"] == again
    if again == "input_required":
        assert (await send(stateless, twin))["content"] == [text("Done.")]


async def test_an_approved_calls_question_reaches_its_agent(stateless, project, server):
    effects = await register(project, server, policy={"approval": "always"})
    at_once = {"headers": {"Prefer": "wait=0"}}
    held = envelope(await send(stateless, **at_once))
    await project.post(f"/v1/escalations/{held['escalation_id']}/approve", project.approver, {})

    async def is_asked():
        result = await send(stateless, **at_once)
        return result["resultType"] == "input_required" and result

    done = await send(stateless, await eventually(is_asked))

    assert (envelope(done)["status"], envelope(done)["call_id"]) == ("ok", held["call_id"])
    assert len(effects) == 1


async def test_a_kill_switch_cuts_a_call_that_waits_for_its_answer(stateless, project, server):
    effects = await register(project, server, "read_only")
    asked = await send(stateless)
    [call] = (await project.get("/v1/calls"))["items"]

    await project.post("/v1/tools/act/disable", project.admin, {})
    await project.becomes(call["call_id"], "disabled")

    assert (envelope(await send(stateless, asked))["status"], effects) == ("disabled", [])


@pytest.mark.parametrize("revision", [HANDSHAKE, STATELESS])
async def test_a_client_that_takes_no_questions_is_told_why(project, server, revision):
    effects = await register(project, server)

    told = json.dumps((await Wire(project, revision).call("act"))["content"])

    assert "Sure?" in told
    assert "not passed on, because this client takes no questions" in told
    assert effects == []


@pytest.mark.parametrize(
    ("question", "why"),
    [
        ({"method": "sampling/createMessage", "params": {}}, "(sampling)"),
        (
            QUESTION | {"params": {"mode": "url", "message": "Pay", "url": "https://a.example"}},
            "only questions by form",
        ),
    ],
)
async def test_so_is_one_that_cannot_take_this_question(stateless, project, server, question, why):
    await register(project, server, question=question)

    assert why in envelope(await send(stateless))["message"]


async def test_a_prompt_can_ask_too(stateless, project, new_server):
    async def greet(call):
        return {"messages": [{"role": "user", "content": text((await call.ask())["action"])}]}

    new_server.handlers["greet"] = greet
    await project.apply(servers={"docs": {"url": new_server.url, "prompts": True}})

    asked = (await stateless.send("prompts/get", {"name": "greet"}, meta=TAKES_FORMS))["result"]
    again = {"name": "greet", "requestState": asked["requestState"], "inputResponses": {"q1": YES}}
    answer = await stateless.send("prompts/get", again, meta=TAKES_FORMS)

    assert answer["result"]["messages"][0]["content"] == text("accept")


@pytest.fixture(scope="module")
async def impatient(gateway, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "tools.json"
    tool = {"name": "ask", "tier": "mutation", "upstream": {"server": "own"}}
    briefly = {"tier": "compute", "policy": {"timeout_seconds": 0.3, "max_attempts": 1}}
    tools = [tool, tool | {"name": "stall"} | briefly, tool | {"name": "wake"}]
    config.write_text(json.dumps({"servers": {"own": {"command": COMMAND}}, "tools": tools}))
    options = ("--config", config, "--project", "asking")
    async with Gateway(gateway.database_url, *options, mcp_answer_seconds=2) as replica:
        yield replica


async def test_a_question_that_nobody_answers_is_cancelled(http, impatient, upstream, server):
    project = Project(http, [impatient], upstream)
    effects = await register(project, server)
    await send(Wire(project, STATELESS))
    [call] = (await project.get("/v1/calls"))["items"]

    ended = await project.becomes(call["call_id"], "ok")

    assert ("no answer came in time" in ended["message"], effects) == (True, [])


async def test_a_shared_process_asks_only_where_it_is_plain_whom(
    http, impatient, gateway, upstream
):
    project = Project(http, [impatient], upstream, name="asking")
    wire, other = Wire(project, STATELESS), project.token("agent-2", "agent")

    asked = await send(wire, tool="ask")
    meanwhile = await send(wire, tool="ask", token=other)
    done = await send(wire, asked, tool="ask", via=gateway)

    assert "does not say which one is asking" in envelope(meanwhile)["message"]
    assert json.loads(done["content"][0]["text"]) == YES


async def test_after_a_no_a_strict_tool_is_not_run_again(stateless, project, server):
    await register(project, server, policy={"dedupe": "strict"})
    await send(stateless, await send(stateless), NO)

    assert envelope(await send(stateless))["status"] == "duplicate"


async def test_a_tool_that_went_on_without_its_answer_is_not_run_again(
    stateless, project, old_server
):
    effects = await register(project, old_server)

    async def act(call):
        await asyncio.wait([asyncio.ensure_future(call.ask())], timeout=0.3)
        effects.append("sent")
        return said("Sent with the defaults.")

    old_server.handlers["act"] = act
    await send(stateless)
    [call] = (await project.get("/v1/calls"))["items"]
    await project.becomes(call["call_id"], "ok")

    assert (envelope(await send(stateless))["status"], effects) == ("duplicate", ["sent"])


async def test_an_answer_just_after_a_kill_switch_has_no_effect(stateless, project, server):
    effects = await register(project, server, "financial", spend=SPEND)
    asked = await send(stateless)

    await project.post("/v1/tools/act/disable", project.admin, {})

    assert (envelope(await send(stateless, asked))["status"] != "ok", effects) == (True, [])


async def test_a_late_question_does_not_reach_the_next_caller(http, impatient, upstream):
    project = Project(http, [impatient], upstream, name="asking")
    wire, other = Wire(project, STATELESS), project.token("agent-2", "agent")
    assert envelope(await send(wire, tool="stall"))["status"] == "timeout"

    later = await send(wire, tool="wake", token=other)

    assert later["resultType"] == "complete"
    assert "Sure?" not in json.dumps(later)
