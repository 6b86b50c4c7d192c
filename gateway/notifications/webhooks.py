"""Registering and removing webhooks."""

import secrets
from base64 import b64encode
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from sqlmodel import col, delete

from gateway.calls.ids import new_id
from gateway.ledger.tables import DeliveryRow, WebhookRow
from policies.replies import pacing
from policies.state.notices import TEST, Topic
from policies.values.errors import Invalid, NotFound
from policies.values.json_values import encode_json
from policies.values.names import quoted
from tool_registry.edits import Edit
from tool_registry.urls import parse_url


class NewWebhook(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str
    format: Literal["standard", "slack"] = "standard"
    # All of them, unless given.
    events: Annotated[list[Topic], Meta(min_length=1)] | None = None
    max_per_minute: Annotated[int, Meta(ge=1, le=6000)] | None = None

    def __post_init__(self) -> None:
        if parse_url(self.url).names:
            raise ValueError("`url` can have no placeholder")


def add_webhook(edit: Edit, asked: NewWebhook) -> tuple[WebhookRow, str]:
    """The row, and the secret that signs its messages."""
    try:
        edit.check_url(asked.url)
    except Invalid as error:
        raise Invalid(f"url: {error}") from None
    url, secret = parse_url(asked.url), f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
    # The whole URL is sealed, since Slack's is all that it takes to post.
    sealed = edit.vault.seal({"url": url.start, "secret": secret}, url.origin)
    row = WebhookRow(
        id=new_id("hook"),
        project=edit.project,
        origin=url.origin,
        sealed_secrets=sealed or "",
        format=asked.format,
        events=None if asked.events is None else sorted(set(map(str, asked.events))),
        max_per_minute=asked.max_per_minute or pacing.DEFAULT_PER_MINUTE[asked.format],
        created_by=edit.actor,
    )
    edit.session.add(row)
    edit.audit("webhook.created", row.id, origin=row.origin, format=row.format, events=row.events)
    return row, secret


async def remove_webhook(edit: Edit, webhook_id: str) -> None:
    await edit.session.delete(await _find(edit, webhook_id))
    await edit.session.exec(delete(DeliveryRow).where(col(DeliveryRow.webhook_id) == webhook_id))
    edit.audit("webhook.removed", webhook_id)


async def send_test(edit: Edit, webhook_id: str) -> None:
    """This also turns it on again, if its receiver had said that it was gone."""
    row = await _find(edit, webhook_id)
    row.gone = False
    data = {"project": edit.project, "summary": f"{edit.actor} is testing this webhook."}
    event = {"type": TEST, "timestamp": datetime.now(UTC), "data": data}
    edit.session.add(DeliveryRow(webhook_id=row.id, event=encode_json(event).decode()))


async def _find(edit: Edit, webhook_id: str) -> WebhookRow:
    row = None
    if webhook_id.isprintable():
        row = await edit.session.get(WebhookRow, webhook_id, with_for_update=True)
    if row is None or row.project != edit.project:
        raise NotFound(f"There is no webhook {quoted(webhook_id)}")
    return row
