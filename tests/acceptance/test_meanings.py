"""With no configuration: repair, near twins and denials, across runs and replicas."""

from uuid import uuid4

import pytest

from tests.support.project import SPEND
from tests.support.simulated_project import HELD, schema

RUNS = pytest.mark.parametrize(
    "runs", [["one"] * 4, [None] * 4, "abcd"], ids=["one run", "implicit", "four runs"]
)


@RUNS
async def test_a_refund_with_fresh_ids_and_reasons_is_paid_once(project, upstream, runs):
    await project.tool("refund", "financial", spend=SPEND)

    for number, run in enumerate(runs):
        words = {"request_id": str(uuid4()), "reason": f"Attempt {number}"}
        answer = await project.call("refund", {"charge": "ch_7", "amount": 20, **words}, run=run)
        assert answer["status"] == (HELD if number else "ok")

    assert len(upstream.requests) == 1


@RUNS
async def test_a_denied_refund_is_not_paid_in_pieces(project, upstream, runs):
    await project.tool("refund", "financial", spend=SPEND)

    for run, amount, status in zip(runs, (150, 100, 50), (HELD, HELD, "denied"), strict=False):
        answer = await project.call("refund", {"charge": "ch_7", "amount": amount}, run=run)
        assert answer["status"] == status
        if status == HELD:
            await project.decide(answer, "deny", reason="no")

    assert upstream.requests == []
    other = await project.call("refund", {"charge": "ch_8", "amount": 50}, run=runs[3])
    assert other["status"] == "ok"


async def test_the_tool_gets_the_mended_arguments_and_the_agent_hears_of_it(project, upstream):
    fields = schema(tags="array", limit="integer", page="integer")
    await project.tool("tag", "mutation", input_schema=fields)

    sent = await project.call("tag", {"tags": '["a", "b"]', "limit": "5", "page": None}, key="k")
    again = await project.call("tag", {"tags": ["a", "b"], "limit": 5}, key="k")

    assert sent["repaired"] == ["/limit", "/page", "/tags"]
    assert (again["call_id"], again["replayed"]) == (sent["call_id"], True)
    assert [seen.json for seen in upstream.requests] == [{"tags": ["a", "b"], "limit": 5}]
