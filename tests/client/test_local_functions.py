"""A decorated function is guarded like any other tool."""

import asyncio
import json
import subprocess
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from msgspec import Meta

import tiergate
from tests.support.gateway import eventually
from tests.support.project import SPEND
from tool_registry.manifest_file import read_manifest


@dataclass
class Line:
    sku: str
    price: Decimal


async def test_hints_make_the_schema_and_the_functions_arguments(connect, tmp_path):
    got = []

    @tiergate.tool(tier="mutation", cost_usd=Decimal("0.10"), redact=["/lines"])
    def order(
        lines: list[Line],
        due: Annotated[date, Meta(description="When")],
        speed: Literal["slow", "fast"] = "slow",
        tags: list[str] = ["new"],  # noqa: B006
    ):
        """Order from ${SHOP}."""
        got.append((lines, due, speed, tags))

    file = tmp_path / "tools.json"
    file.write_text(tiergate.manifest([order], name="shop"))
    (entry,) = read_manifest(file, {})["tools"]
    assert (entry["description"], entry["cost_usd"]) == ("Order from ${SHOP}.", Decimal("0.10"))
    assert entry["input_schema"]["properties"]["due"]["description"] == "When"

    client = await connect(order)
    good = '{"lines": [{"sku": "a", "price": 0.10}], "due": "2030-01-02"}'
    for change in ({"speed": "warp"}, {"colour": "red"}, {"lines": [{"sku": "a"}]}):
        assert (await client.call("order", json.loads(good) | change)).status == "invalid_arguments"
    assert (await client.call("order", good)).status == "ok"
    assert got == [([Line("a", Decimal("0.10"))], date(2030, 1, 2), "slow", ["new"])]


def test_what_could_not_be_called_by_name_is_refused_when_declared():
    def generator():
        yield

    for function in (lambda *names: None, lambda **options: None, generator):
        with pytest.raises(TypeError):
            tiergate.tool(tier="compute")(function)
    with pytest.raises(ValueError, match="Two local tools"):
        tiergate.manifest(tiergate.tool(tier="compute", name="a")(lambda: 1) for _ in range(2))


async def test_a_repeated_write_runs_once_whatever_kind_of_function(connect, sync):
    sent = []

    @tiergate.tool(tier="communication")
    def mail(to: str):
        sent.append(to)
        return "sent"

    @tiergate.tool(tier="communication")
    async def text(to: str):
        await asyncio.sleep(0)
        return mail.function(to)

    run = await (await connect(mail, text, sync=sync)).open_run()

    answers = [await run.call(name, {"to": name}) for name in ("mail", "mail", "text", "text")]

    assert [(a.status, a.result) for a in answers] == [("ok", "sent"), ("duplicate", "sent")] * 2
    assert sent == ["mail", "text"]


async def test_tiers_and_limits_keep_a_function_from_running(project, connect):
    runs = []

    @tiergate.tool(tier="mutation", policy={"max_calls_per_run": 1})
    def act(n: int):
        runs.append(n)

    run = await (await connect(act)).open_run()
    reader = await connect(act, token=await run.issue_token(tiers=["read_only"]))

    assert (await reader.call("act", {"n": 0})).status == "forbidden"
    assert [(await run.call("act", {"n": n})).status for n in (1, 2)] == ["ok", "limit_exceeded"]
    assert runs == [1]


async def test_a_held_function_runs_once_when_approved(project, connect):
    paid = []

    @tiergate.tool(tier="financial", spend=SPEND)
    async def pay(amount: Decimal):
        paid.append(amount)

    run = await (await connect(pay)).open_run()
    waiting = [asyncio.create_task(run.call("pay", '{"amount": 500.10}', wait=30)) for _ in "ab"]
    (escalation,) = await eventually(project.escalations)
    assert paid == []

    await project.post(f"/v1/escalations/{escalation['id']}/approve", project.approver)

    assert [envelope.succeeded for envelope in await asyncio.gather(*waiting)] == [True, True]
    assert paid == [Decimal("500.10")]


async def test_failures_become_observations(connect, sync):
    script = "yes filler | head -500; echo last words; echo bad flag >&2; exit 3 # secret"
    failures = {
        "empty": lambda: next(iter([])),
        "raised": lambda: subprocess.run(script, shell=True, capture_output=True, check=True),
        "returned": lambda: subprocess.run(script, shell=True, capture_output=True, text=True),
        "silent": lambda: subprocess.run("exit 4", shell=True),
    }
    act = tiergate.tool(tier="mutation", name="act")(lambda how: failures[how]())
    client = await connect(act, sync=sync)

    seen = {how: await client.call("act", {"how": how}) for how in failures}

    for each in seen.values():
        assert (each.status, each.executed, each.attempts) == ("tool_error", "unknown", 1)
    assert "StopIteration" in seen["empty"].message
    assert "exit code 4. No output" in seen["silent"].message
    for how, kind in [("raised", "CalledProcessError"), ("returned", "CompletedProcess")]:
        for part in (f"{kind}, exit code 3", "last words", "bad flag"):
            assert part in seen[how].message
        assert "secret" not in seen[how].message


async def test_a_result_that_cannot_be_carried_is_still_a_success(connect):
    results = {
        "object": (object(), "<object"),
        "nan": ([float("nan")], "[nan]"),
        "surrogate": ("a\ud800", "ud800"),
        "digits": (10**5000, "of type int"),
        "deep": (json.loads("[" * 200 + "]" * 200), "[[["),
        "large": ("x" * 2**23, "xxx"),
    }
    act = tiergate.tool(tier="communication", name="act")(lambda kind: results[kind][0])
    client = await connect(act)

    for kind, (_, start) in results.items():
        envelope = await client.call("act", {"kind": kind})
        assert (envelope.status, envelope.executed, envelope.attempts) == ("ok", "yes", 1), kind
        assert envelope.result.startswith("The tool ran"), kind
        assert start in envelope.result
        assert len(envelope.to_json()) < 5000


async def test_a_function_that_changed_nothing_can_invite_a_resend(connect):
    failures = [tiergate.NotExecuted("Busy.", retry_after_seconds=2.5), tiergate.NotExecuted("No.")]

    @tiergate.tool(tier="communication")
    def mail():
        raise failures.pop(0)

    client = await connect(mail)

    limited, refused = await client.call("mail", key="k"), await client.call("mail", key="k")

    assert (limited.status, limited.retryable) == ("rate_limited", True)
    assert (limited.executed, limited.retry_after_seconds) == ("no", 3)
    assert (refused.status, refused.executed, refused.retryable) == ("tool_error", "no", False)


async def test_a_failure_that_may_have_had_an_effect_cannot_invite_one(project):
    await project.tool("act", "mutation", upstream={"kind": "local"})
    path = f"/v1/calls/{(await project.call('act'))['call_id']}/result"

    for body in ({"error": "Busy."}, {"result": 1, "executed": False}):
        answer = await project.post(path, project.agent, body | {"retry_after_seconds": 1})
        assert "needs an `error` and `executed: false`" in answer["detail"]


async def test_a_cleared_call_that_this_host_cannot_run_is_given_back(project, connect):
    @tiergate.tool(tier="mutation")
    def act(n: int):
        raise AssertionError

    client = await connect(act)
    for name in ("act", "other"):
        await project.tool(name, "mutation", upstream={"kind": "local"})
        envelope = await client.call(name, {"n": "many"})
        assert (envelope.status, envelope.executed, envelope.attempts) == ("tool_error", "no", 1)
