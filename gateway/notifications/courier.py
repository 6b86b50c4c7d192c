"""Sending what the outbox holds, at least once, from whichever replica gets to it first."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import structlog
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlmodel import col, delete, func, select
from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.ledger.ledger import Ledger
from gateway.ledger.tables import DeliveryRow, WebhookRow
from gateway.notifications import formats
from gateway.tasks import Tasks, attempt
from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import HttpRequest
from policies.replies import pacing
from policies.values.json_values import decode_stored, encode_json
from tool_registry.credentials import Vault
from tool_registry.transactions import transaction

_TIMEOUT_SECONDS = 15
# If its sender dies, a delivery falls due again after this.
_CLAIMED_FOR = timedelta(seconds=2 * _TIMEOUT_SECONDS)
_MINUTE = timedelta(minutes=1)
_GONE = 410
log = structlog.get_logger()


@dataclass
class Courier:
    engine: AsyncEngine
    ledger: Ledger
    sender: HttpSender
    vault: Vault
    tasks: Tasks
    base_url: str

    def __post_init__(self) -> None:
        self._rounds: dict[str, asyncio.Task[None]] = {}

    async def sweep(self) -> None:
        """A task for each webhook, so that a slow receiver delays no other."""
        self._rounds = {hook: task for hook, task in self._rounds.items() if not task.done()}
        for (hook,) in await self.ledger.fetch("webhooks_with_mail"):
            if hook not in self._rounds:
                self._rounds[hook] = self.tasks.spawn(attempt(partial(self._deliver_all, hook)))

    async def _deliver_all(self, webhook_id: str) -> None:
        while claimed := await self._claim(webhook_id):
            status, problem = await self._send(*claimed)
            await self._record(claimed[1], status, problem)
            if problem:
                return

    async def _claim(self, webhook_id: str) -> tuple[WebhookRow, DeliveryRow] | None:
        async with transaction(self.engine) as session:
            hook = await session.get(WebhookRow, webhook_id, with_for_update={"skip_locked": True})
            if hook is None or hook.gone:
                return None
            now = await _now(session)
            if hook.minute_ends_at is None or hook.minute_ends_at <= now:
                hook.minute_ends_at, hook.sent_this_minute = now + _MINUTE, 0
            due = await session.exec(
                select(DeliveryRow)
                .where(DeliveryRow.webhook_id == webhook_id, DeliveryRow.due_at <= now)
                .order_by(col(DeliveryRow.id))
                .limit(pacing.MAX_IN_DIGEST)
            )
            waiting = list(due)
            if not waiting or hook.sent_this_minute >= hook.max_per_minute:
                return None
            # One that was tried before may have arrived, and must keep its id and its content.
            delivery, fresh = waiting[0], [row for row in waiting if not row.attempts]
            if pacing.should_fold(len(waiting), hook.sent_this_minute, hook.max_per_minute):
                delivery = await _fold(session, fresh) if fresh else delivery
            hook.sent_this_minute += 1
            delivery.attempts += 1
            delivery.due_at = now + _CLAIMED_FOR
            return hook, delivery

    async def _send(self, hook: WebhookRow, delivery: DeliveryRow) -> tuple[int, str | None]:
        secrets = self.vault.open(hook.sealed_secrets, hook.origin)
        if secrets is None:
            return 0, "It was stored under a key that the gateway now lacks; register it anew"
        event = formats.with_links(decode_stored(delivery.event), self.base_url)
        headers: dict[str, str] = {}
        if hook.format == "slack":
            body = formats.slack(event)
        else:
            message_id = f"msg_{hook.id.removeprefix('hook_')}_{delivery.id}"
            body, headers = formats.standard(message_id, event, secrets["secret"])
        request = HttpRequest(
            method="POST",
            url=secrets["url"],
            headers=headers | {"Content-Type": "application/json"},
            body=body,
            idempotency_header=None,
            secrets=(),
        )
        reply = await self.sender.send(request, timeout_seconds=_TIMEOUT_SECONDS, safe=False)
        if 200 <= reply.status < 300:
            return reply.status, None
        return reply.status, f"It answered {reply.status}" if reply.status else reply.cause

    async def _record(self, sent: DeliveryRow, status: int, problem: str | None) -> None:
        async with transaction(self.engine) as session:
            hook = await session.get(WebhookRow, sent.webhook_id, with_for_update=True)
            delivery = await session.get(DeliveryRow, sent.id)
            if hook is None or delivery is None:
                return
            now, delay = await _now(session), pacing.retry_after(delivery.attempts)
            hook.last_error, hook.gone = problem, status == _GONE
            if problem is None:
                hook.last_delivered_at = now
            else:
                log.warning("webhook failed", webhook=hook.id, cause=problem, given_up=not delay)
            if hook.gone:
                await session.exec(
                    delete(DeliveryRow).where(col(DeliveryRow.webhook_id) == hook.id)
                )
            elif problem is None or delay is None:
                await session.delete(delivery)
            else:
                delivery.due_at = now + timedelta(seconds=delay)


async def _fold(session: AsyncSession, deliveries: list[DeliveryRow]) -> DeliveryRow:
    first, *rest = deliveries
    if rest:
        events = [decode_stored(row.event) for row in deliveries]
        first.event = encode_json(formats.digest_of(events)).decode()
        folded = col(DeliveryRow.id).in_([row.id for row in rest])
        await session.exec(delete(DeliveryRow).where(folded))
    return first


async def _now(session: AsyncSession) -> datetime:
    now: datetime = (await session.exec(select(func.tiergate_now()))).one()
    return now
