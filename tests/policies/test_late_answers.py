"""An answer that comes after its call was given up on."""

from functools import partial

import pytest

from policies.access.principals import Principal, Role
from policies.config.tiers import Tier
from policies.decisions.reviews import Review, resolve, reviewing
from policies.lifecycle.settlement import Report
from policies.lifecycle.steps import settling
from policies.replies.classification import classify
from policies.replies.reply import Fault, Reply
from policies.values.errors import Conflict
from tests.support.simulated_project import SimulatedProject

AGENT = Principal(sub="a", roles=frozenset({Role.AGENT}), tiers=frozenset(Tier), run="run")
APPROVER = Principal(sub="fay", roles=frozenset({Role.APPROVER}))
PAY = {"tier": "financial", "spend": {"amount": "/amount"}}


def say_no(project, order):
    call = project.record(order)
    review = Review(id="no", escalation_id=call.escalation.id, by=APPROVER)
    step = reviewing(call, review, partial(resolve, executed=False))
    return project.stage.ledger.submit(step).envelope().executed


def test_a_no_is_refused_for_ten_seconds_after_a_late_answer_that_settles_nothing():
    project = SimulatedProject(pay=PAY)
    tool, ledger = project.tools["pay"], project.stage.ledger
    order = project.stage.admit(project.stage.prepare("call_1", AGENT, tool, {"amount": 1}, {}))

    def report(reply, **more):
        said = Report(sender="call_1", outcome=classify(reply, tool, 0), attempts=1, **more)
        return ledger.submit(settling(order, said, project.policy))

    report(Reply(fault=Fault.TIMED_OUT), busy_seconds=3600)
    project.wait(60)
    report(Reply(status=500))
    project.wait(9)
    with pytest.raises(Conflict, match="within 1 s"):
        say_no(project, order)
    project.wait(1)

    assert say_no(project, order) == "no"


@pytest.mark.parametrize(
    ("upstream", "seconds"),
    [({"url": "https://pay.example.com"}, 30), ({"kind": "mcp", "command": ["pay"]}, 3600)],
)
def test_a_no_waits_longer_for_a_stdio_server_whose_replica_is_silent(upstream, seconds):
    project = SimulatedProject(pay={**PAY, "upstream": upstream})
    stage = project.stage
    order = stage.admit(stage.prepare("call_1", AGENT, project.tools["pay"], {"amount": 1}, {}))

    project.wait(20)
    project.wait(seconds - 1)
    with pytest.raises(Conflict, match="within 1 s"):
        say_no(project, order)
    project.wait(1)

    assert say_no(project, order) == "no"
