"""Made-up replies for the loop tests. Each is a function of the call's number."""

import json
from datetime import UTC, datetime
from hashlib import sha256
from random import Random
from uuid import UUID

_WORDS = """
    invoice late customer please check urgent refund order status again kindly review follow
    account ticket today answer needed still open help look handle billing issue shipment missing
    confirm update soon thanks reminder question about regarding unresolved case priority team
"""
PROSE = "The quarterly report covers revenue, churn and hiring in each of the regions. " * 7


def token(n, length=16):
    return sha256(str(n).encode()).hexdigest()[:length]


def uuid(n):
    return str(UUID(token(n, 32)))


def epoch(n):
    return 1_767_254_400 + 7 * n


def iso(n):
    return datetime.fromtimestamp(epoch(n) + n / 997, UTC).isoformat()


def millis(n):
    return 3 + n * 379 % 1201


def sentence(n):
    return " ".join(Random(n).sample(_WORDS.split(), 9))


def blocks(*texts):
    return {"content": [{"type": "text", "text": text} for text in texts], "isError": False}


def _found(**noise):
    return {"orders": [{"id": 7, "total": 20}], **noise}


# One answer, with something in it that changes every time.
NOISY = {
    "nothing": lambda n: _found(),
    "request_id": lambda n: _found(request_id=f"req_{token(n)}"),
    "camel case": lambda n: _found(requestId=uuid(n), traceId=token(n)),
    "headers": lambda n: _found(headers={"X-Request-Id": uuid(n), "CF-Ray": token(n)}),
    "nested": lambda n: {"data": _found(), "meta": {"debug": {"correlation_id": uuid(n)}}},
    "iso time": lambda n: _found(timestamp=iso(n)),
    "iso time, odd name": lambda n: _found(snapshot=iso(n)),
    "epoch": lambda n: _found(ts=epoch(n)),
    "epoch, odd name": lambda n: _found(last_refresh=epoch(n) * 1000),
    "epoch as text": lambda n: _found(stamp=f"{epoch(n)}.000{n}"),
    "durations": lambda n: _found(took=millis(n), latency_ms=millis(n), duration=n / 7),
    "duration as text": lambda n: _found(spent=f"{millis(n)}ms"),
    "json in a string": lambda n: json.dumps(_found(request_id=uuid(n))),
    "text with an id": lambda n: f"No orders found. (Request ID: {token(n)})",
    "text with a uuid": lambda n: f"[{uuid(n)}] No orders found.",
    "text with a time": lambda n: f"No orders found as of {iso(n)}",
    "text with an epoch": lambda n: f"No orders found, t={epoch(n)}",
    "text with a duration": lambda n: f"12 passed in {millis(n) / 100:.2f}s",
    "long text, head": lambda n: f"Generated {iso(n)} in {millis(n)} ms\n{PROSE * 20}",
    "long text, middle": lambda n: f"{PROSE}\ntrace_id={token(n)} at {iso(n)}\n{PROSE}",
    "long text, foot": lambda n: f"{PROSE * 20}\nQuery took {millis(n)} ms, request {uuid(n)}",
    "text block": lambda n: blocks(f"No orders found. request_id={uuid(n)}"),
    "json block": lambda n: blocks(json.dumps(_found(fetched_at=iso(n)))),
    "two blocks": lambda n: blocks(PROSE, f"Served in {millis(n)}ms"),
    "bare blocks": lambda n: blocks(f"{PROSE} {iso(n)}")["content"],
    "structured": lambda n: blocks("Found.") | {"structuredContent": _found(ts=epoch(n))},
}

# Answers that are new every time, and only in something that looks like noise.
LOOKALIKES = {
    "rows of ids": lambda n: {"items": [{"id": uuid(n)}, {"id": uuid(-n - 1)}]},
    "rows of times": lambda n: [{"timestamp": iso(n), "event": "login"}],
    "rows of durations": lambda n: {"spans": [{"request_id": token(n), "duration_ms": n}]},
    "a named id": lambda n: {"status": "ok", "order_id": uuid(n)},
    "a numbered event": lambda n: {"id": n, "event": "tick"},
    "a number in text": lambda n: f"Response: {120_000 + n}",
    "a cursor": lambda n: {"status": "ok", "next_cursor": token(n)},
    "a clock": lambda n: {"time": iso(n)},
    "a clock called now": lambda n: {"now": epoch(n)},
    "a bare time": iso,
    "a bare uuid": uuid,
    "a fresh uuid": lambda n: {"uuid": uuid(n)},
    "a reading": lambda n: {"timestamp": iso(n), "celsius": 20 + n / 10},
    "a log": lambda n: "\n".join(f"{iso(5 * n + line)} GET /health 200" for line in range(5)),
    "a listing": lambda n: "\n".join(f"job {uuid(5 * n + line)}" for line in range(5)),
    "rows in a block": lambda n: blocks(json.dumps([{"id": uuid(n), "at": iso(n)}])),
    "bytes": lambda n: {"chunk": token(n, 64), "request_id": uuid(n)},
    "a long text's middle": lambda n: f"{PROSE * 9} row {n} {PROSE * 9}",
}

# What a write answers.
RECEIPTS = {
    "ok": lambda n: "ok",
    "empty": lambda n: None,
    "id": lambda n: {"ok": True, "id": n},
    "named id": lambda n: {"messageId": uuid(n), "sent_at": iso(n)},
    "epoch": lambda n: {"ok": True, "ts": f"{epoch(n)}.000200", "created": epoch(n)},
    "in a list": lambda n: {"messages": [{"id": f"wamid.{token(n)}"}]},
    "a link": lambda n: {"permalink": f"https://chat.example/p{token(n)}"},
    "bare id": uuid,
    "text": lambda n: f"Message {1000 + n} was sent at {iso(n)}.",
    "block": lambda n: blocks(f"Sent, id {uuid(n)}"),
}


def each(spellings):
    """Arguments for `pytest.mark.parametrize`."""
    return {"argnames": "reply", "argvalues": spellings.values(), "ids": list(spellings)}
