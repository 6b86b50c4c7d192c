"""The model finds each guard's absence, so its silence means something."""

import pytest
from hypothesis import Phase
from hypothesis.stateful import run_state_machine_as_test

from policies.checks import runner, waivers
from policies.decisions import approvals
from policies.lifecycle import deadlines, verification
from policies.state.runs import FollowedCall
from tests.model.machine import Gateway, histories
from tests.model.promises import Broken


def without(name):
    return runner, "CHECKS", tuple(check for check in runner.CHECKS if check.__name__ != name)


def stubbed(owner, name, value=None):
    return owner, name, lambda *_: value


GUARDS = {
    "invitations": (stubbed(FollowedCall, "invite"), "update", "an invited resend"),
    "duplicates": (without("duplicates"), "pay", "no effect twice"),
    "project caps": (without("project_caps"), "pay", "no cap is passed"),
    "a run's end": (stubbed(deadlines, "follow_run_end"), "grant", "nothing waits for ever"),
    "limits": (without("label_limits"), "refund", "no limit is passed"),
    "near twins": (without("near_twins"), "pay", "a near twin needs a person"),
    "denials": (without("same_subject"), "pay", "a denial binds the deed"),
    "votes": (stubbed(approvals, "has_voted", False), "pay_voted", "two votes are two people"),
    "grants": (stubbed(waivers, "_covers", True), "pay", "a grant covers only what it says"),
    "verification": (stubbed(verification, "_sure_at", -1), "pay_verified_local", "is true"),
}


@pytest.mark.parametrize(("damage", "tool", "promise"), GUARDS.values(), ids=GUARDS)
def test_the_model_notices_a_guard_that_is_taken_away(monkeypatch, damage, tool, promise):
    monkeypatch.setattr(*damage)
    monkeypatch.setattr(Gateway, "only_tool", tool)

    with pytest.raises(Broken, match=promise):
        run_state_machine_as_test(Gateway, settings=histories(3000, phases=[Phase.generate]))
