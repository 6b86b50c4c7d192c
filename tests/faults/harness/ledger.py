"""The ledger's record, read straight from its tables."""

import asyncio
from contextlib import suppress

from gateway.ledger.documents import load_call, load_escalation
from tests.faults.harness.records import Call, Escalation
from tests.faults.harness.spelling import origin_of

_IS_BUSY = """
    SELECT EXISTS (SELECT FROM calls WHERE state = ANY ($1) AND due_at IS NOT NULL AND tool <> $2)
        OR EXISTS (SELECT FROM calls WHERE state = 'unknown' AND due_at IS NOT NULL)
        OR EXISTS (SELECT FROM escalations WHERE state = 'pending')
"""


async def falls_quiet(connection, states, seconds=30, but=""):
    """Whether in time no call is in one of these states, and no escalation is pending."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while await connection.fetchval(_IS_BUSY, states, but):
                await asyncio.sleep(0.3)
            return True
    return False


async def read_ledger(connection):
    """Its calls and its escalations."""
    async with connection.transaction(isolation="repeatable_read"):
        calls = await connection.fetch("SELECT document, arguments FROM calls")
        escalations = await connection.fetch("SELECT call_id, document FROM escalations")
    return [_call(*row) for row in calls], [_escalation(*row) for row in escalations]


def _call(document, arguments):
    record = load_call(document)
    envelope = record.envelope()
    return Call(
        id=record.id,
        origin=origin_of(arguments),
        state=record.state.value,
        status=envelope.status.value,
        executed=envelope.executed.value,
        created_at=record.created_at,
        updated_at=record.updated_at,
        sent_at=record.sending.sent_at if record.sending else 0,
        charged_at=record.reservation.at if record.reservation else record.created_at,
        loop=record.loop and str(record.loop.kind),
    )


def _escalation(call_id, document):
    held = load_escalation(document)
    kind, state = held.kind.value, held.state.value
    return Escalation(held.id, call_id, kind, state, held.holds, held.decision_reason)
