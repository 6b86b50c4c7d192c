"""The same histories on the real ledger, which must decide every step as the one in memory does."""

import secrets

from gateway.ledger.documents import load_call
from policies.replay.memory import MemoryLedger
from policies.state.calls import CallState
from policies.values.errors import Refused
from tests.model.machine import NOON, Gateway

STOPPED_CLOCK = """
    CREATE TABLE stopped_clock AS SELECT 0::float8 AS at;
    CREATE OR REPLACE FUNCTION tiergate_now() RETURNS timestamptz LANGUAGE sql STABLE
    RETURN (SELECT to_timestamp(at) FROM stopped_clock);
"""


def attempt(submit, step):
    try:
        return submit(step)
    except Refused as refusal:
        return refusal


class BothLedgers(MemoryLedger):
    """`run` waits for a coroutine on the real ledger's loop."""

    _real_now = None

    @classmethod
    def monotonic(cls):
        """The gateway's own clock has to keep step, for it to write from remembered rows."""
        return cls._real_now

    def __init__(self, real, connection, run):
        super().__init__(NOON)
        self._real, self._connection, self._run = real, connection, run

    def submit(self, step):
        self._set_clock()
        real = attempt(lambda step: self._run(self._real.submit(step)), step)
        expected = attempt(super().submit, step)
        if isinstance(expected, Refused):
            assert repr(real) == repr(expected)
            raise expected
        assert real == expected
        return expected

    def compare(self, project):
        self._set_clock()
        query = "SELECT document FROM calls WHERE project = $1"
        stored = [load_call(row[0]) for row in self._run(self._connection.fetch(query, project))]
        assert {call.id: call for call in stored} == self.calls
        due = [load_call(row[0]) for row in self._run(self._real.fetch("due_calls", 10**4))]
        assert {call.id for call in due if call.project == project} == {
            call.id for call in stored if call.due_at is not None and call.due_at <= self.now
        }
        waiting = (CallState.HELD, CallState.APPROVED, CallState.OPEN)
        for run in (run for run in self.runs.values() if run.ended):
            rows = self._run(self._real.fetch("waiting_calls_of_run", project, run.id))
            assert {load_call(row[0]).id for row in rows} == {
                call.id for call in stored if call.run_id == run.id and call.state in waiting
            }

    def _set_clock(self):
        if self._real_now != self.now:
            self._run(self._connection.execute("UPDATE stopped_clock SET at = $1", self.now))
            BothLedgers._real_now = self.now


def on_postgres(real, connection, run):
    class GatewayOnPostgres(Gateway):
        def open_ledger(self):
            return f"p{secrets.token_hex(4)}", BothLedgers(real, connection, run)

        def teardown(self):
            self.ledger.compare(self.project)

    return GatewayOnPostgres
