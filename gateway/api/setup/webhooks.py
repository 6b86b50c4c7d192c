"""Where notifications go."""

from datetime import datetime

from litestar import delete, get, post
from litestar.params import FromPath
from msgspec import Struct
from sqlmodel import select

from gateway.api.guards import Visiting, allow
from gateway.api.requests import AnyRequest, Paged, read_body
from gateway.ledger.tables import WebhookRow
from gateway.notifications import webhooks
from gateway.notifications.webhooks import NewWebhook
from gateway.paging import Page
from policies.access.principals import Role

_ADMIN = allow(Role.ADMIN)


class WebhookView(Struct, kw_only=True):
    id: str
    # The rest of its URL is kept as a secret.
    origin: str
    format: str
    channel: str | None
    events: list[str] | None
    groups: list[str] | None
    tiers: list[str] | None
    tools: list[str] | None
    max_per_minute: int
    # Its receiver answered 410, so nothing more is sent.
    gone: bool
    # The end of the latest wait that its receiver asked for.
    paused_until: datetime | None
    last_delivered_at: datetime | None
    last_error: str | None
    created_by: str
    # Shown once, when a standard webhook is made.
    secret: str | None = None

    @classmethod
    def of(cls, row: WebhookRow, secret: str | None = None) -> "WebhookView":
        shown = (name for name in cls.__struct_fields__ if name != "secret")
        return cls(**{name: getattr(row, name) for name in shown}, secret=secret)


@post("/v1/webhooks", guards=_ADMIN, body=NewWebhook)
async def add_webhook(request: AnyRequest, visit: Visiting) -> WebhookView:
    """Send notifications to a URL or a channel. The answer holds any signing secret, this once."""
    asked = await read_body(request, NewWebhook)
    async with visit.editing() as edit:
        row, secret = webhooks.add_webhook(edit, asked, visit.services.settings)
    return WebhookView.of(row, secret if asked.format == "standard" else None)


@get("/v1/webhooks", guards=_ADMIN)
async def list_webhooks(visit: Visiting, paging: Paged) -> Page[WebhookView]:
    """Webhooks, and how their last deliveries went."""
    query = select(WebhookRow).filter_by(project=visit.caller.project)
    async with visit.reading() as reader:
        return (await paging.fetch(reader.session, query, WebhookRow.id)).map(WebhookView.of)


@delete("/v1/webhooks/{webhook_id:str}", guards=_ADMIN)
async def delete_webhook(visit: Visiting, webhook_id: FromPath[str]) -> None:
    """Remove a webhook, with whatever has not reached it yet."""
    async with visit.editing() as edit:
        await webhooks.remove_webhook(edit, webhook_id)


@post("/v1/webhooks/{webhook_id:str}/test", guards=_ADMIN, status_code=204)
async def test_webhook(visit: Visiting, webhook_id: FromPath[str]) -> None:
    """Queue a test message."""
    async with visit.editing() as edit:
        await webhooks.send_test(edit, webhook_id)


routes = [add_webhook, list_webhooks, delete_webhook, test_webhook]
