"""A call that is held or denied cannot be got round by splitting or rewording it."""

from decimal import Decimal

import pytest

from policies.values.errors import Conflict
from tests.support.project import SPEND
from tests.support.simulated_project import HELD, SimulatedProject

REFUND = {"tier": "financial", "spend": SPEND}


def refund(amount, charge="ch_7", **more):
    return {"charge": charge, "amount": amount, **more}


@pytest.mark.parametrize("denied", [True, False])
@pytest.mark.parametrize("run", [None, "another"])
def test_a_refund_is_not_paid_in_pieces(denied, run):
    project = SimulatedProject(refund=REFUND)
    held = project.call("refund", refund(150))
    if denied:
        project.decide(held, approve=False)

    pieces = refund(100, reason="first part"), refund("50"), refund(50, "ch_8")

    assert project.statuses("refund", *pieces, run=run) == [HELD, HELD, "ok"]


@pytest.mark.parametrize(("whole", "piece"), [(150, Decimal("1e2")), (Decimal("15e1"), 100)])
def test_an_amount_is_one_however_it_is_written(whole, piece):
    project = SimulatedProject(refund=REFUND)

    assert project.statuses("refund", refund(whole), refund(piece)) == [HELD, HELD]


def test_a_person_may_allow_the_smaller_refund():
    project = SimulatedProject(refund=REFUND)
    project.decide(project.call("refund", refund(150)), approve=False)

    assert project.decide(project.call("refund", refund(40)), approve=True).status == "ok"


def test_an_approved_call_binds_nothing():
    project = SimulatedProject(refund=REFUND)
    project.decide(project.call("refund", refund(150)), approve=True)

    assert project.call("refund", refund(40)).status == "ok"


@pytest.mark.parametrize("answers_again", [True, False])
def test_nobody_is_asked_a_third_time(answers_again):
    project, asked = SimulatedProject(grant_role={"tier": "admin"}), 0

    for number in range(7):
        arguments = {"user": "eve", "role": "owner", "justification": f"Reason {'!' * number}"}
        answer = project.call("grant_role", arguments, run=f"run-{number}")
        asked += answer.status == HELD
        if answer.status == HELD and (answers_again or number == 0):
            project.decide(answer, approve=False)

    assert (asked, answer.status) == (2, "denied")
    assert project.call("grant_role", {"user": "bob", "role": "owner"}).status == HELD


def test_labels_bind_every_agent_whatever_else_differs():
    project = SimulatedProject(refund=REFUND | {"labels": {"charge": "args.charge"}})
    project.decide(project.call("refund", refund(150)), approve=False)

    others = refund(20, metadata={"ticket": 4}), refund(20, "ch_8")

    assert project.statuses("refund", *others, agent="b") == [HELD, "ok"]


def test_an_amount_alone_names_no_thing():
    project = SimulatedProject(refund=REFUND)
    project.decide(project.call("refund", {"amount": 150}), approve=False)

    assert project.call("refund", {"amount": 20}).status == "ok"


def test_a_denial_binds_other_runs_for_an_hour_and_its_own_for_good():
    project = SimulatedProject(refund=REFUND)
    project.decide(project.call("refund", refund(150)), approve=False)
    project.wait(3601)

    assert project.call("refund", refund(20), run="later").status == "ok"
    assert project.call("refund", refund(30)).status == HELD


def test_it_can_be_turned_off():
    project = SimulatedProject(refund=REFUND | {"policy": {"bind_denials": False}})

    assert project.statuses("refund", refund(150), refund(20)) == [HELD, "ok"]


def test_an_edit_cannot_repeat_what_its_run_paid_hours_ago():
    project = SimulatedProject(refund=REFUND)
    project.call("refund", refund(40))
    project.wait(3 * 3600)
    held = project.call("refund", refund(150))

    with pytest.raises(Conflict, match="already succeeded"):
        project.edit(held, refund(40))
    with pytest.raises(Conflict, match="in other words"):
        project.edit(held, refund(40, reason="as agreed"))
