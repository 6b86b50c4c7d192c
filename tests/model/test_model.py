"""The promises hold in seeded histories. `make model` runs many more."""

import asyncio
import os

from hypothesis import Phase
from hypothesis.stateful import run_state_machine_as_test
from prometheus_client import REGISTRY

from gateway.database.connection import connect
from gateway.database.migrate import migrate
from gateway.ledger.commit import remembered, writes
from gateway.ledger.connections import Connections
from gateway.ledger.keys import LedgerKey
from gateway.ledger.ledger import Ledger
from policies.state.calls import CallState
from tests.model.machine import Gateway, histories
from tests.model.on_postgres import STOPPED_CLOCK, BothLedgers, on_postgres
from tests.model.world import LARGE, SMALL

FROM_MEMORY = ("tiergate_ledger_from_memory_total", {"outcome": "taken"})


def test_the_promises_hold_on_the_ledger_in_memory():
    run_state_machine_as_test(Gateway, settings=histories(300))


async def test_postgres_decides_as_the_ledger_in_memory_does(postgres, monkeypatch):
    """With room in a run for only one followed call, so that the rest have to be looked up."""
    monkeypatch.setattr(writes, "FOLLOWED_IN_RUN", 1)
    monkeypatch.setattr(remembered, "time", BothLedgers)
    taken = REGISTRY.get_sample_value(*FROM_MEMORY)
    url, loop = await postgres.create_database(), asyncio.get_running_loop()
    await migrate(url)
    pool, connection = await Connections(url, 2).__aenter__(), await connect(url)
    await connection.execute(STOPPED_CLOCK)
    machine = on_postgres(
        Ledger(pool, LedgerKey("any")),
        connection,
        lambda work: asyncio.run_coroutine_threadsafe(work, loop).result(),
    )
    plan = histories(int(os.environ.get("HISTORIES_ON_POSTGRES", 30)), phases=[Phase.generate])
    try:
        await asyncio.to_thread(run_state_machine_as_test, machine, settings=plan)
    finally:
        await connection.close()
        await pool.__aexit__()
    assert REGISTRY.get_sample_value(*FROM_MEMORY) > taken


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


def test_a_call_is_held_anew_if_its_near_twin_ran_in_the_instant_that_it_was_made():
    gateway = Gateway()
    gateway.configure(tools=("pay", "pay"), cap=None)
    gateway.call(who=("a", 0, None), what=(0, 0, LARGE, False, False))
    gateway.ask_another_way(how=(0, "wording", 0, False))

    for _ in range(2):
        gateway.vote(what=(None, None, None), who=(0, "fay", True, False))

    first, reworded = gateway.ledger.calls.values()
    assert (first.state, reworded.state) == (CallState.HELD, CallState.RUNNING)
