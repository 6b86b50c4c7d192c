"""Taking a webhook's next message from the outbox, and noting how it went."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec
import structlog
from sqlalchemy.orm import aliased
from sqlmodel import col, delete, exists, func, select
from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.ledger.queries import SQL
from gateway.ledger.tables import DeliveryRow, EscalationRow, ThreadRow, WebhookRow
from gateway.notifications import formats
from policies.replies import pacing
from policies.state.notices import Notice
from policies.state.subscriptions import Subscription
from policies.values.json_values import decode_stored, encode_json

TIMEOUT_SECONDS = 15
# If its sender dies, a delivery falls due again after this.
_CLAIMED_FOR = timedelta(seconds=2 * TIMEOUT_SECONDS)
_MINUTE = timedelta(minutes=1)
# The webhook's row is locked meanwhile, so a long backlog is sifted over several claims.
_PAGES_IN_A_CLAIM = 20
log = structlog.get_logger()


@dataclass(frozen=True)
class Claim:
    hook: WebhookRow
    delivery: DeliveryRow
    # As in `ThreadRow`.
    handle: str | None


@dataclass(frozen=True)
class Receipt:
    problem: str | None = None
    gone: bool = False
    # The receiver's `Retry-After`, in seconds.
    asked_to_wait: float | None = None
    handle: str | None = None


async def post_notice(session: AsyncSession, notice: Notice) -> None:
    """For one that is about no escalation, from outside the ledger's steps."""
    event = notice.as_event((await database_now(session)).timestamp())
    connection = await session.connection()
    await connection.exec_driver_sql(
        SQL["write_notice"], (notice.project, notice.topic, event, None)
    )


async def claim(session: AsyncSession, webhook_id: str) -> Claim | None:
    hook = await session.get(WebhookRow, webhook_id, with_for_update={"skip_locked": True})
    now = await database_now(session)
    if hook is None or hook.gone or (hook.paused_until or now) > now:
        return None
    if hook.minute_ends_at is None or hook.minute_ends_at <= now:
        hook.minute_ends_at, hook.sent_this_minute = now + _MINUTE, 0
    if hook.sent_this_minute >= hook.max_per_minute:
        return None
    if not (waiting := await _wanted(session, hook, now)):
        return None
    # One that was tried before may have arrived, and must keep its id and its content.
    delivery, fresh = waiting[0], [row for row in waiting if not row.attempts]
    if fresh and pacing.should_fold(len(waiting), hook.sent_this_minute, hook.max_per_minute):
        delivery = await _fold(session, fresh)
    hook.sent_this_minute += 1
    delivery.attempts += 1
    delivery.due_at = now + _CLAIMED_FOR
    thread = await _thread_of(session, delivery)
    if thread is None and delivery.thread:
        # Before it is sent, since it may arrive even if it seems to fail.
        session.add(ThreadRow(webhook_id=hook.id, escalation_id=delivery.thread))
    return Claim(hook, delivery, thread.handle if thread else None)


async def record(session: AsyncSession, sent: DeliveryRow, receipt: Receipt) -> None:
    hook = await session.get(WebhookRow, sent.webhook_id, with_for_update=True)
    delivery = await session.get(DeliveryRow, sent.id)
    if hook is None or delivery is None:
        return
    now, delay = await database_now(session), pacing.retry_after(delivery.attempts)
    hook.last_error, hook.gone = receipt.problem, receipt.gone
    if receipt.problem is None:
        hook.last_delivered_at = now
    else:
        log.warning("webhook failed", webhook=hook.id, cause=receipt.problem, given_up=not delay)
    if pause := pacing.pause_for(receipt.asked_to_wait):
        hook.paused_until = max(hook.paused_until or now, now + timedelta(seconds=pause))
    if receipt.handle and (thread := await _thread_of(session, delivery)):
        thread.handle = receipt.handle
    if hook.gone:
        await session.exec(delete(DeliveryRow).where(col(DeliveryRow.webhook_id) == hook.id))
    elif receipt.problem is None or delay is None:
        await session.delete(delivery)
    else:
        delivery.due_at = now + timedelta(seconds=delay)


async def retire_threads(session: AsyncSession) -> None:
    """Those whose escalation has been deleted, once nothing is left to send about it."""
    kept = exists().where(col(EscalationRow.id) == ThreadRow.escalation_id)
    awaited = exists().where(
        col(DeliveryRow.webhook_id) == ThreadRow.webhook_id,
        col(DeliveryRow.thread) == ThreadRow.escalation_id,
    )
    await session.exec(delete(ThreadRow).where(~kept, ~awaited))


async def database_now(session: AsyncSession) -> datetime:
    now: datetime = (await session.exec(select(func.tiergate_now()))).one()
    return now


async def _wanted(session: AsyncSession, hook: WebhookRow, now: datetime) -> list[DeliveryRow]:
    """What could go in its next message, oldest first. What its filters refuse is deleted."""
    subscription = msgspec.convert(hook, Subscription, from_attributes=True)
    # A thread's messages go in order, and never in a digest.
    most, earlier = 1 if hook.threaded else pacing.MAX_IN_DIGEST, aliased(DeliveryRow)
    blocked = exists().where(
        col(earlier.webhook_id) == hook.id,
        col(earlier.thread) == DeliveryRow.thread,
        col(earlier.id) < DeliveryRow.id,
    )
    due = select(DeliveryRow).filter_by(webhook_id=hook.id).where(DeliveryRow.due_at <= now)
    due = due.where(~blocked).order_by(col(DeliveryRow.id)).limit(pacing.MAX_IN_DIGEST)
    wanted: list[DeliveryRow] = []
    for _ in range(_PAGES_IN_A_CLAIM):
        unseen = due.where(col(DeliveryRow.id) > wanted[-1].id) if wanted else due
        if not (rows := list(await session.exec(unseen))):
            break
        for row in rows:
            event, started = decode_stored(row.event), bool(await _thread_of(session, row))
            if not subscription.wants(event["type"], event["data"], started=started):
                await session.delete(row)
                continue
            wanted.append(row)
            if len(wanted) == most:
                return wanted
    return wanted


async def _thread_of(session: AsyncSession, delivery: DeliveryRow) -> ThreadRow | None:
    if delivery.thread is None:
        return None
    return await session.get(ThreadRow, (delivery.webhook_id, delivery.thread))


async def _fold(session: AsyncSession, deliveries: list[DeliveryRow]) -> DeliveryRow:
    first, *rest = deliveries
    if rest:
        events = [decode_stored(row.event) for row in deliveries]
        first.event = encode_json(formats.digest_of(events)).decode()
        folded = col(DeliveryRow.id).in_([row.id for row in rest])
        await session.exec(delete(DeliveryRow).where(folded))
    return first
