"""An event as each kind of receiver wants it: Standard Webhooks, PagerDuty or Slack."""

import re
from collections import Counter
from datetime import UTC, datetime
from html import escape
from typing import Any
from urllib.parse import quote

from standardwebhooks.webhooks import Webhook

from policies.state.notices import DIGEST, Topic
from policies.values.json_values import encode_json

_SHOWN_IN_DIGEST = 5
# In characters.
_SLACK_SECTION, _PAGERDUTY_SUMMARY = 3000, 1024
_SEVERITIES = {Topic.ESCALATION_OPENED: "error", Topic.RESOLUTION_CONTRADICTED: "critical"}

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
    elif event["type"] == Topic.TOOL_DRIFTED:
        page = f"/tools/{data['tool']}"
    return event | {"data": data | {"url": f"{base_url}/console{page}"}}


def standard(message_id: str, event: Event, secret: str) -> tuple[bytes, dict[str, str]]:
    body, now = encode_json(event), datetime.now(UTC)
    return body, {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }


def pagerduty(message_id: str, event: Event, routing_key: str) -> bytes:
    """Events API v2. A test has no escalation, and is an incident of its own."""
    topic, data = event["type"], event["data"]
    body = {"routing_key": routing_key, "dedup_key": data.get("escalation_id", message_id)}
    if topic == Topic.ESCALATION_DECIDED:
        return encode_json(body | {"event_action": "resolve"})
    payload = {
        "summary": data["summary"][:_PAGERDUTY_SUMMARY],
        "source": f"tiergate/{data['project']}",
        "severity": _SEVERITIES.get(topic, "info"),
        "timestamp": event["timestamp"],
        "class": topic,
        "custom_details": data,
    }
    links = [{"href": data["url"], "text": "Open in Tiergate"}]
    return encode_json(body | {"event_action": "trigger", "payload": payload, "links": links})


def slack(event: Event) -> bytes:
    return encode_json(slack_summary(event))


def slack_summary(event: Event) -> dict[str, Any]:
    data = event["data"]
    lines = [data["summary"]]
    lines += [f"• {each['data']['summary']}" for each in data.get("events", ())[:_SHOWN_IN_DIGEST]]
    texts = [*(slack_text(line)[0] for line in lines), slack_link(data["url"])]
    return {
        "text": texts[0]["text"],
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [{"type": "section", "text": text} for text in texts],
    }


def slack_text(words: str) -> tuple[dict[str, Any], bool]:
    """Plain text, where nothing that an agent wrote is a mention or a link; and if it was cut."""
    text = escape(words, quote=False)
    if cut := len(text.encode("utf-16-le")) > 2 * _SLACK_SECTION:
        # An emoji may count as two characters, and half of an escape would show.
        text = text.encode("utf-16-le")[: 2 * (_SLACK_SECTION - 1)].decode("utf-16-le", "ignore")
        text = re.sub(r"&\w*$", "", text) + "…"
    return {"type": "plain_text", "text": text, "emoji": False}, cut


def slack_link(url: str) -> dict[str, Any]:
    return {"type": "mrkdwn", "text": f"<{escape(url, quote=False)}|Open in Tiergate>"}
