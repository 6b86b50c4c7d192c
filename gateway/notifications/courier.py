"""Sending what the outbox holds, at least once, from whichever replica gets to it first."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from sqlalchemy.ext.asyncio import AsyncEngine

from gateway.ledger.ledger import Ledger
from gateway.notifications import formats, outbox
from gateway.notifications.outbox import Claim, Receipt
from gateway.notifications.slack_app import SlackApp, read_answer
from gateway.tasks import Tasks, attempt
from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import HttpRequest
from policies.replies.reply import Reply
from policies.replies.retry_headers import wait_seconds
from policies.values.json_values import decode_stored
from tool_registry.credentials import Vault
from tool_registry.transactions import transaction

# Slack's answer repeats the message.
MAX_ANSWER_BYTES = 2**18
_GONE = 410


@dataclass
class Courier:
    engine: AsyncEngine
    ledger: Ledger
    sender: HttpSender
    vault: Vault
    tasks: Tasks
    base_url: str
    slack: SlackApp | None

    def __post_init__(self) -> None:
        self._rounds: dict[str, asyncio.Task[None]] = {}

    async def sweep(self) -> None:
        """A task for each webhook, so that a slow receiver delays no other."""
        self._rounds = {hook: task for hook, task in self._rounds.items() if not task.done()}
        for (hook,) in await self.ledger.fetch("webhooks_with_mail"):
            if hook not in self._rounds:
                self._rounds[hook] = self.tasks.spawn(attempt(partial(self._deliver_all, hook)))

    async def retire_threads(self) -> None:
        async with transaction(self.engine) as session:
            await outbox.retire_threads(session)

    async def _deliver_all(self, webhook_id: str) -> None:
        while True:
            async with transaction(self.engine) as session:
                claim = await outbox.claim(session, webhook_id)
            if claim is None:
                return
            receipt = await self._send(claim)
            async with transaction(self.engine) as session:
                await outbox.record(session, claim.delivery, receipt)
            if receipt.problem:
                return

    async def _send(self, claim: Claim) -> Receipt:
        hook = claim.hook
        event = formats.with_links(decode_stored(claim.delivery.event), self.base_url)
        if hook.format == "slack_app":
            return await self._send_as_app(claim, event)
        secrets = self.vault.open(hook.sealed_secrets, hook.origin)
        if secrets is None:
            return Receipt("It was stored under a key that the gateway now lacks; register it anew")
        message_id = f"msg_{hook.id.removeprefix('hook_')}_{claim.delivery.id}"
        headers: dict[str, str] = {}
        if hook.format == "slack":
            body = formats.slack(event)
        elif hook.format == "pagerduty":
            body = formats.pagerduty(message_id, event, secrets["routing_key"])
        else:
            body, headers = formats.standard(message_id, event, secrets["secret"])
        return _failure(await self._post(secrets["url"], body, headers)) or Receipt()

    async def _send_as_app(self, claim: Claim, event: formats.Event) -> Receipt:
        if self.slack is None:
            return Receipt("TIERGATE_SLACK_BOT_TOKEN is not set")
        if (request := await self.slack.request(claim, event)) is None:
            return Receipt()
        reply = await self._post(*request)
        return _failure(reply) or read_answer(reply.body)

    async def _post(self, url: str, body: bytes, headers: dict[str, str]) -> Reply:
        request = HttpRequest(
            method="POST",
            url=url,
            headers={"Content-Type": "application/json"} | headers,
            body=body,
            idempotency_header=None,
            secrets=(),
        )
        return await self.sender.send(request, timeout_seconds=outbox.TIMEOUT_SECONDS, safe=False)


def _failure(reply: Reply) -> Receipt | None:
    if 200 <= reply.status < 300:
        return None
    return Receipt(
        f"It answered {reply.status}" if reply.status else reply.cause,
        gone=reply.status == _GONE,
        asked_to_wait=wait_seconds(reply.headers, time.time()),
    )
