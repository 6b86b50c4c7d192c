"""The promises hold in seeded histories. `make model` runs many more."""

import asyncio
import os

import pytest
from hypothesis import Phase
from hypothesis.stateful import run_state_machine_as_test

from gateway.database.connection import connect, create_pool
from gateway.database.migrate import migrate
from gateway.ledger import rows
from gateway.ledger.ledger import Ledger
from policies.checks import runner, waivers
from policies.decisions import approvals
from policies.lifecycle import deadlines, verification
from policies.state.calls import CallState
from policies.state.runs import FollowedCall
from tests.model.machine import Gateway, histories
from tests.model.on_postgres import STOPPED_CLOCK, on_postgres
from tests.model.promises import Broken
from tests.model.world import LARGE, SMALL


def test_the_promises_hold_on_the_ledger_in_memory():
    run_state_machine_as_test(Gateway, settings=histories(300))


async def test_postgres_decides_as_the_ledger_in_memory_does(postgres, monkeypatch):
    """With room in a run for only one followed call, so that the rest have to be looked up."""
    monkeypatch.setattr(rows, "FOLLOWED_IN_RUN", 1)
    url, loop = await postgres.create_database(), asyncio.get_running_loop()
    await migrate(url)
    pool, connection = await create_pool(url, size=2), await connect(url)
    await connection.execute(STOPPED_CLOCK)
    machine = on_postgres(
        Ledger(pool), connection, lambda work: asyncio.run_coroutine_threadsafe(work, loop).result()
    )
    plan = histories(int(os.environ.get("HISTORIES_ON_POSTGRES", 30)), phases=[Phase.generate])
    try:
        await asyncio.to_thread(run_state_machine_as_test, machine, settings=plan)
    finally:
        await connection.close()
        pool.terminate()


def without(name):
    return tuple(check for check in runner.CHECKS if check.__name__ != name)


@pytest.mark.parametrize(
    ("owner", "name", "broken", "promise"),
    [
        (FollowedCall, "invite", lambda *_: None, "an invited resend"),
        (runner, "CHECKS", without("duplicates"), "no effect twice"),
        (runner, "CHECKS", without("project_caps"), "no cap is passed"),
        (runner, "CHECKS", without("label_limits"), "no limit is passed"),
        (runner, "CHECKS", without("near_twins"), "a near twin needs a person"),
        (runner, "CHECKS", without("same_subject"), "a denial binds the deed"),
        (approvals, "has_voted", lambda *_: False, "two votes are two people"),
        (waivers, "_covers", lambda *_: True, "a grant covers only what it says"),
        (verification, "_sure_at", lambda *_: 0, "executed is true"),
        (deadlines, "follow_run_end", lambda *_: None, "nothing waits for ever"),
    ],
    ids=[
        "invitations",
        "duplicates",
        "project caps",
        "limits",
        "near twins",
        "denials",
        "votes",
        "grants",
        "verification",
        "a run's end",
    ],
)
def test_the_model_notices_a_guard_that_is_taken_away(monkeypatch, owner, name, broken, promise):
    monkeypatch.setattr(owner, name, broken)

    with pytest.raises(Broken, match=promise):
        run_state_machine_as_test(Gateway, settings=histories(500, phases=[Phase.generate]))


def test_a_local_call_of_a_killed_run_is_not_retried_to_wait_for_its_host():
    gateway = Gateway()
    gateway.configure(tools=("update", "pay_local"), cap=None)
    gateway.call_in_parallel((1, 1, LARGE))
    gateway.approve((0, True, False))
    gateway.change_policy({"project": {"max_calls_per_day": 1}})
    gateway.call_in_parallel((0, 0, SMALL))
    gateway.call_in_parallel((1, 1, LARGE))
    gateway.control_a_run((1, "kill"))
    gateway.sweep()

    gateway.decide((0, "retry", False))

    assert gateway.in_state(CallState.APPROVED) == []
