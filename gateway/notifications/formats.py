"""An event as each kind of receiver wants it: Standard Webhooks, or Slack's incoming webhooks."""

from collections import Counter
from datetime import UTC, datetime
from html import escape
from typing import Any
from urllib.parse import quote

from standardwebhooks.webhooks import Webhook

from policies.state.notices import DIGEST
from policies.values.json_values import encode_json

_SHOWN_IN_DIGEST = 5

Event = dict[str, Any]


def digest_of(events: list[Event]) -> Event:
    counts = Counter(event["type"] for event in events)
    kinds = ", ".join(f"{count} {topic}" for topic, count in counts.most_common())
    data = {"summary": f"{len(events)} events at once: {kinds}.", "events": events}
    return {"type": DIGEST, "timestamp": events[-1]["timestamp"], "data": data}


def with_links(event: Event, base_url: str) -> Event:
    data, page = dict(event["data"]), ""
    if "events" in data:
        data["events"] = [with_links(each, base_url) for each in data["events"]]
    elif "escalation_id" in data:
        page = f"/escalations/{data['escalation_id']}"
    elif "run_id" in data:
        page = f"/runs/{quote(data['run_id'], safe='')}"
    return event | {"data": data | {"url": f"{base_url}/console{page}"}}


def standard(message_id: str, event: Event, secret: str) -> tuple[bytes, dict[str, str]]:
    body, now = encode_json(event), datetime.now(UTC)
    return body, {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }


def slack(event: Event) -> bytes:
    """Names come from agents, so they go as plain text, where nothing is a mention or a link."""
    data = event["data"]
    lines = [data["summary"]]
    lines += [f"• {each['data']['summary']}" for each in data.get("events", ())[:_SHOWN_IN_DIGEST]]
    # Slack takes 3,000 characters in a section, and escaping can make one into five.
    texts = [escape(line[:590], quote=False) for line in lines]
    link = f"<{escape(data['url'], quote=False)}|Open in Tiergate>"
    blocks = [{"type": "plain_text", "text": text, "emoji": False} for text in texts]
    return encode_json(
        {
            "text": texts[0],
            "mrkdwn": False,
            "unfurl_links": False,
            "blocks": [
                {"type": "section", "text": text}
                for text in (*blocks, {"type": "mrkdwn", "text": link})
            ],
        }
    )
