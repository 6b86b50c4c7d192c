"""What the gateway sends that no schema describes, sampled from real use.

Webhooks' payloads, MCP's `_meta`, `replay --json` and the hooks' answers.
"""

import json
import tempfile
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

from tests.compatibility.promises import returned
from tests.mcp.wire import KEY, RUN_ID, STATELESS, Wire, envelope
from tests.support.gateway import eventually
from tests.support.hooks import AGENTS
from tests.support.project import SPEND
from tests.support.terminal import Terminal
from tests.support.upstream import reply
from tests.support.webhooks import subscribe

_TYPES = {bool: "boolean", str: "string", type(None): "null", list: "array", dict: "object"}
_TYPES |= dict.fromkeys((int, float, Decimal), "number")
# Programs compare these with fixed texts.
_NAMES = ("type", "status", "decision", "permissionDecision", "hookEventName", "event_action")
_TOPICS = {
    *("escalation.opened", "escalation.voted", "escalation.decided", "escalation.call_failed"),
    *("run.budget_warning", "run.paused"),
}


async def messages(project):
    samples, surface = defaultdict(list), {}
    for source in (_webhooks, _meta, _hooks):
        async for name, sample in source(project):
            samples[name].append(sample)
    for name, sample in _replays():
        samples[name].append(sample)
    for name, found in samples.items():
        surface |= returned(name, {"anyOf": list(map(_schema_of, found))}, {})
    return surface


def _schema_of(value, name=None):
    schema = {"type": _TYPES[type(value)]}
    if isinstance(value, dict):
        fields = {key: _schema_of(each, key) for key, each in value.items()}
        return schema | {"properties": fields, "required": list(value)}
    if isinstance(value, list) and value:
        return schema | {"items": {"anyOf": list(map(_schema_of, value))}}
    return schema | ({"enum": [value]} if name in _NAMES else {})


async def _webhooks(project):
    upstream = project.upstream
    hooks = [
        await subscribe(project, "/events"),
        await subscribe(project, "/pager", format="pagerduty", routing_key="k" * 32),
    ]
    upstream.script("/pay", reply(402))
    await project.tool("pay", "financial", spend=SPEND, approvers={"count": 2})
    await project.tool("find", "read_only")
    held = await project.call("pay", {"amount": 500})
    await eventually(lambda: _has(upstream, "/pager", "event_action", {"trigger"}))
    for person in ("first", "second"):
        path = f"/v1/escalations/{held['escalation_id']}/approve"
        await project.post(path, project.token(person, "approver"), {"reason": "Agreed"})
    await project.open_run("short", budget={"max_calls": 5})
    for page in range(6):
        await project.call("find", {"page": page}, run="short")
    await eventually(lambda: _has(upstream, "/events", "type", _TOPICS))
    await eventually(lambda: _has(upstream, "/pager", "event_action", {"resolve"}))
    for hook in hooks:
        await project.request("DELETE", f"/v1/webhooks/{hook['id']}", project.admin)
    for sent in upstream.seen("/events"):
        yield f"The webhook {sent.json['type']}", sent.json
        yield "A webhook's headers", {k: v for k, v in sent.headers.items() if "webhook-" in k}
    for action in ("trigger", "resolve"):
        sent = (each.json for each in upstream.seen("/pager"))
        yield f"PagerDuty's {action}", next(e for e in sent if e["event_action"] == action)


async def _has(upstream, path, field, values):
    return values <= {each.json[field] for each in upstream.seen(path)}


async def _meta(project):
    wire, meta = Wire(project, STATELESS), {KEY: "key-1", RUN_ID: "over-mcp"}
    await project.tool("send", "communication")
    yield "An MCP tool's _meta", (await wire.tools())["send"]["_meta"]
    results = [
        await wire.call("send", {}, meta=each) for each in (meta, meta, {RUN_ID: "over-mcp"})
    ]
    assert (envelope(results[1])["replayed"], envelope(results[1])["run_id"]) == (True, "over-mcp")
    for result in results:
        yield "An MCP result's _meta", result["_meta"]


async def _hooks(project):
    for kind in AGENTS:
        agent = kind(project)
        for _ in range(12):
            outcome = await agent.run("cat notes.txt", "The same.")
            yield f"The {kind.name} hook, when {outcome}", dict(agent.last)


def _replays():
    search = {"tool": "search", "tier": "read_only", "arguments": {}, "result": "none"}
    pay = {"tool": "pay", "tier": "communication", "arguments": {"to": "a"}, "result": "sent"}
    with tempfile.TemporaryDirectory() as name:
        runs, policy, other = (Path(name) / each for each in ("runs.jsonl", "a.json", "b.json"))
        recorded = ({"id": "stuck", "calls": [search] * 8}, {"id": "twice", "calls": [pay] * 2})
        runs.write_text("\n".join(map(json.dumps, recorded)))
        policy.write_text(json.dumps({"profiles": {"default": {"max_calls": 1}}}))
        other.write_text("{}")
        for options in ((), ("--policy", policy), ("--policy", policy, "--against", other)):
            printed = Terminal(Path(name)).run("replay", runs, "--json", *options).stdout
            for line in printed.splitlines():
                yield "replay --json" + " --against" * (other in options), json.loads(line)
