"""Posting an escalation's message as the Slack app's bot, and keeping it up to date."""

from dataclasses import dataclass, field

import msgspec
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.ledger.keys import LedgerKey
from gateway.ledger.reads.reader import Reader
from gateway.notifications import formats
from gateway.notifications.outbox import Claim, Receipt
from gateway.notifications.slack_message import Message, escalation_message
from policies.values.errors import NotFound
from policies.values.json_values import encode_json
from policies.values.names import quoted
from tool_registry.registry import Registry


class _Answer(msgspec.Struct):
    ok: bool
    error: str = ""
    channel: str = ""
    ts: str = ""


@dataclass(frozen=True)
class SlackApp:
    engine: AsyncEngine
    registry: Registry
    ledger_key: LedgerKey
    api_url: str
    bot_token: str = field(repr=False)

    async def request(
        self, claim: Claim, event: formats.Event
    ) -> tuple[str, bytes, dict[str, str]] | None:
        """A URL, a body and headers. None if its escalation has been deleted."""
        try:
            message = await self._message(claim.hook.project, event)
        except NotFound:
            return None
        method, place = "chat.postMessage", {"channel": claim.hook.channel}
        if claim.handle:
            method, place = "chat.update", msgspec.json.decode(claim.handle)
        headers = {
            "Authorization": f"Bearer {self.bot_token}",
            "Content-Type": "application/json; charset=utf-8",
        }
        return self.api_url + method, encode_json(message | place | {"parse": "none"}), headers

    async def _message(self, project: str, event: formats.Event) -> Message:
        """From how things stand now, so that a late or repeated event shows nothing stale."""
        data = event["data"]
        if "escalation_id" not in data:
            return formats.slack_summary(event)
        async with AsyncSession(self.engine) as session:
            reader = Reader(session, project, self.ledger_key)
            stored = await reader.escalation(data["escalation_id"])
            name = stored.call.record.tool
            redact = (await reader.redactions({name})).get(name, [])
        tool = (await self.registry.current(project)).tools.get(name)
        return escalation_message(stored, tool.rules if tool else None, redact, data["url"])


def read_answer(body: bytes) -> Receipt:
    """Slack refuses with a 200."""
    try:
        answer = msgspec.json.decode(body, type=_Answer)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return Receipt("Its answer was not one of Slack's")
    if answer.ok:
        return Receipt(handle=encode_json({"channel": answer.channel, "ts": answer.ts}).decode())
    # Someone has deleted the message, so there is nothing to keep up to date.
    deleted = answer.error == "message_not_found"
    return Receipt(None if deleted else f"Slack answered {quoted(answer.error)}")
