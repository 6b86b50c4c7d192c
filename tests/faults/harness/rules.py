"""The tools and limits under test. The gateway is given them, and the checker holds it to them."""

import sys
from typing import NamedTuple

from tests.faults.harness import stdio_server

LEASE_SECONDS = 2
TIMEOUT_SECONDS = 1.5
MAIN_PROJECT, CAPPED_PROJECT = "main", "capped"

APPROVE_ABOVE = 100
SPEND_CAPS = {"max_per_call": 1000, "max_per_run": 1200, "max_per_day": 2000}

PER_CHARGE = {"max_calls": 3, "max_amount": 100}
VOTES, GRANTED_CALLS = 2, 3
# Longer than the upstream ever stalls before it acts.
ABSENT_AFTER_SECONDS = 4
_VERIFY = {"tool": "find", "arguments": {"call": "call.id"}, "found": "result.found"}
_VERIFY |= {"absent_after_seconds": ABSENT_AFTER_SECONDS, "ask_after_seconds": 20}
_BY_CHARGE = {
    "labels": {"charge": "args.charge"},
    "limits": {"l": {"per": ["charge"], **PER_CHARGE}},
}


class Tool(NamedTuple):
    tier: str
    # The upstream deduplicates on a header.
    keyed: bool = False
    idempotent: bool = False
    # `http`, `mcp`, `stdio`, `local` or `hook`.
    by: str = "http"
    # More of its definition. Release 0.1.0 takes none of these.
    extras: dict = {}


TOOLS = {
    "update": Tool("mutation"),
    "update_keyed": Tool("mutation", keyed=True),
    "overwrite": Tool("mutation", idempotent=True),
    "email": Tool("communication"),
    "email_keyed": Tool("communication", keyed=True),
    "pay": Tool("financial"),
    "pay_keyed": Tool("financial", keyed=True),
    "grant": Tool("admin"),
    "pay_mcp": Tool("financial", by="mcp"),
    "pay_stdio": Tool("financial", by="stdio"),
    "pay_local": Tool("financial", by="local"),
    "pay_hook": Tool("financial", by="hook"),
    "refund": Tool("financial", extras=_BY_CHARGE),
    "pay_voted": Tool("financial", extras={"approvers": {"count": VOTES}}),
    "pay_edited": Tool("financial"),
    "pay_granted": Tool("financial"),
    "pay_verified": Tool("financial", extras={"set": {"/call": "call.id"}, "verify": _VERIFY}),
}
OF_THE_FIRST_RELEASE = tuple(TOOLS)[:11]

_ROOMY = {"max_calls_per_run": 100, "max_calls_per_minute": 1000, "max_calls_per_day": 1000}
# By profile, for each tier.
CALL_LIMITS = {
    "roomy": _ROOMY,
    "short_run": _ROOMY | {"max_calls_per_run": 12},
    "slow": _ROOMY | {"max_calls_per_minute": 12},
    "short_day": _ROOMY | {"max_calls_per_day": 12},
}


def needs_approval(write):
    tier = TOOLS[write.tool].tier
    return tier == "admin" or (tier == "financial" and write.amount > APPROVE_ABOVE)


def definition_of(name, upstream_url):
    tool, url = TOOLS[name], f"{upstream_url}/{name}"
    upstream = {
        "http": {"url": url} | ({"idempotency_header": "Idempotency-Key"} if tool.keyed else {}),
        "mcp": {"kind": "mcp", "url": url},
        "stdio": {"kind": "mcp", "command": [sys.executable, "-S", stdio_server.__file__, url]},
    }.get(tool.by, {"kind": "local"})
    spend = {"amount": "/amount", "approve_above": APPROVE_ABOVE, **SPEND_CAPS}
    extras = tool.extras | ({"spend": spend} if tool.tier == "financial" else {})
    return {"tier": tool.tier, "upstream": upstream, "idempotent": tool.idempotent, **extras}


async def register(project, tools, max_calls_per_day=None):
    """All but a command, which only a file can declare."""
    await project.tool("find", "read_only", upstream={"method": "GET"})
    for name in tools:
        if TOOLS[name].by != "stdio":
            await project.tool(name, **definition_of(name, project.upstream.url))
    tiers = {tool.tier for tool in TOOLS.values()}
    await project.policy(
        tiers={
            tier: {"timeout_seconds": TIMEOUT_SECONDS, "breaker_seconds": 0.3} for tier in tiers
        },
        profiles={
            name: {"tiers": dict.fromkeys(tiers, limits)} for name, limits in CALL_LIMITS.items()
        },
        project={"max_calls_per_day": max_calls_per_day},
    )
