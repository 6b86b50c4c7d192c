"""Registering and removing webhooks."""

import secrets
from base64 import b64encode
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from sqlmodel import col, delete

from gateway.calls.ids import new_id
from gateway.ledger.tables import DeliveryRow, WebhookRow
from gateway.settings import Settings
from policies.config.tiers import parse_tier
from policies.replies import pacing
from policies.state.notices import TEST, Topic
from policies.state.subscriptions import THREADING
from policies.values.errors import Invalid, NotFound
from policies.values.json_values import encode_json
from policies.values.names import check_label, quoted
from tool_registry.editing.edits import Edit
from tool_registry.upstreams.urls import parse_url

_Names = Annotated[list[str], Meta(min_length=1, max_length=100)]
_Word = Annotated[str, Meta(pattern=r"^[!-~]+$", max_length=255)]
# What each format needs. It takes none of the others.
_NEEDS = {
    "standard": {"url"},
    "slack": {"url"},
    "pagerduty": {"url", "routing_key"},
    # No `url`, or an admin could have the bot's token sent anywhere.
    "slack_app": {"channel"},
}


class NewWebhook(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str | None = None
    format: Literal["standard", "slack", "slack_app", "pagerduty"] = "standard"
    routing_key: _Word | None = None
    channel: _Word | None = None
    # Each of these four passes everything, unless given.
    events: Annotated[list[Topic], Meta(min_length=1)] | None = None
    groups: _Names | None = None
    tiers: _Names | None = None
    tools: _Names | None = None
    max_per_minute: Annotated[int, Meta(ge=1, le=6000)] | None = None

    def __post_init__(self) -> None:
        for name in ("url", "routing_key", "channel"):
            if (needed := name in _NEEDS[self.format]) == (getattr(self, name) is None):
                verb = "needs a" if needed else "takes no"
                raise ValueError(f"The format {self.format} {verb} `{name}`")
        if self.url is not None and parse_url(self.url).names:
            raise ValueError("`url` can have no placeholder")
        threading = THREADING.get(self.format)
        if threading and self.events and set(self.events).isdisjoint(threading.starts):
            starts = " or ".join(threading.starts)
            raise ValueError(f"The format {self.format} sends nothing unless `events` has {starts}")


def add_webhook(edit: Edit, asked: NewWebhook, settings: Settings) -> tuple[WebhookRow, str]:
    """The row, and the secret that signs its messages."""
    if asked.format == "slack_app" and not settings.slack_bot_token:
        raise Invalid("format: slack_app needs TIERGATE_SLACK_BOT_TOKEN on the gateway")
    address = asked.url or settings.slack_api_url
    try:
        edit.check_url(address)
    except Invalid as error:
        raise Invalid(f"url: {error}") from None
    url, secret = parse_url(address), f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"
    # The whole URL is sealed, since Slack's is all that it takes to post.
    hidden = {"url": url.start, "secret": secret, "routing_key": asked.routing_key or ""}
    choices: dict[str, Any] = {
        "events": _checked(asked.events, str),
        "groups": _checked(asked.groups, partial(check_label, what="A group")),
        "tiers": _checked(asked.tiers, parse_tier),
        "tools": _checked(asked.tools, partial(check_label, what="A tool")),
        "channel": asked.channel,
    }
    row = WebhookRow(
        id=new_id("hook"),
        project=edit.project,
        origin=url.origin,
        sealed_secrets=edit.vault.seal(hidden, url.origin) or "",
        format=asked.format,
        threaded=asked.format in THREADING,
        max_per_minute=asked.max_per_minute or pacing.DEFAULT_PER_MINUTE[asked.format],
        created_by=edit.actor,
        **choices,
    )
    edit.session.add(row)
    edit.audit("webhook.created", row.id, origin=row.origin, format=row.format, **choices)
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


def _checked(names: Sequence[str] | None, check: Callable[[str], str]) -> list[str] | None:
    return None if names is None else sorted({str(check(name)) for name in names})
