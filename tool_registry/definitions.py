"""A tool as its owner writes it."""

from decimal import Decimal
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from policies.config.effects import infer_effect
from policies.config.error_rules import ErrorRule
from policies.config.linking import link
from policies.config.policy import DEFAULT_POLICY, Policy
from policies.config.rules import (
    Approvers,
    Compare,
    Limit,
    Lookup,
    Rule,
    Verify,
    with_rules_checked,
)
from policies.config.spend import Spend
from policies.config.tiers import Tier, ToolOverrides, parse_tier
from policies.config.tools import RESEND_SECONDS, Tool, digest_of
from policies.values.documents import check_entries, entries, parse
from policies.values.errors import Invalid
from policies.values.json_values import Pointer, decode_stored, pointer_to
from policies.values.money import require_amounts
from policies.values.schemas import ArgumentSchema
from tool_registry.upstreams.http_upstream import HttpUpstream, Place
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.remotes import Remote

# What a fetched tool has besides its name and definition. Sending them all back is no mistake,
# but whoever writes `disabled: true` by itself expects it to do something.
_REPORTED = frozenset({"version", "owner", "disabled", "rules"})
_OF_A_TOOL = ("tool", "pin", "session", "on_drift")


class LocalUpstream(Struct, frozen=True, tag="local", tag_field="kind", forbid_unknown_fields=True):
    """The host runs the tool itself, once the gateway says `proceed`."""


class ToolDefinition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    tier: Tier
    description: Annotated[str, Meta(max_length=20_000)] = ""
    # For MCP clients, as a server's `title` and `_meta`.
    title: Annotated[str, Meta(max_length=1000)] = ""
    meta: dict[str, Any] = {}
    input_schema: dict[str, Any] = field(default_factory=lambda: {"type": "object"})
    # Shown to MCP clients, and not enforced: by then the call has had its effect.
    output_schema: dict[str, Any] | None = None
    upstream: HttpUpstream | McpUpstream | LocalUpstream
    spend: Spend | None = None
    cost_usd: Decimal = Decimal(0)
    idempotent: bool = False
    polling: bool = False
    # None leaves it to be inferred.
    repeatable: bool | None = None
    errors: tuple[ErrorRule, ...] = ()
    redact: tuple[Pointer, ...] = ()
    policy: ToolOverrides = ToolOverrides()
    lookups: dict[str, Lookup] = {}
    labels: dict[str, str] = {}
    rules: dict[str, Rule] = {}
    limits: dict[str, Limit] = {}
    fills: dict[Pointer, Any] = field(default={}, name="set")
    compare: Compare = Compare()
    approvers: Approvers | None = None
    verify: Verify | None = None

    def __post_init__(self) -> None:
        require_amounts(self, "cost_usd")
        if self.input_schema.get("type", "object") != "object":
            raise ValueError("input_schema.type: a tool's arguments are an object")

    @property
    def remote(self) -> Remote | None:
        return None if isinstance(self.upstream, LocalUpstream) else self.upstream

    @property
    def server(self) -> str | None:
        return self.upstream.server if isinstance(self.upstream, McpUpstream) else None

    def on(self, server: McpUpstream) -> "ToolDefinition":
        """With the server that it names written out."""
        own = self.upstream
        assert isinstance(own, McpUpstream)
        settings = {name: getattr(own, name) or getattr(server, name) for name in _OF_A_TOOL}
        return replace(self, upstream=replace(server, **settings))

    def as_tool(self, name: str, version: int = 1, policy: Policy = DEFAULT_POLICY) -> Tool:
        http = self.upstream if isinstance(self.upstream, HttpUpstream) else None
        # An argument in the URL names a thing, whatever it is called.
        in_url = (pointer_to([each]) for each in (http.template.names if http else ()))
        keep = (*self.compare.keep, *(each for each in in_url if each not in self.compare.ignore))
        tool = Tool(
            name=name,
            tier=self.tier,
            version=version,
            digest=digest_of(self.tier, self.upstream, self.input_schema, self.spend, self.fills),
            local=isinstance(self.upstream, LocalUpstream),
            piped=isinstance(self.upstream, McpUpstream) and bool(self.upstream.command),
            idempotent=self.idempotent,
            keyed=http is not None and http.idempotency_header is not None,
            key_seconds=http.key_seconds if http else RESEND_SECONDS,
            polling=self.polling,
            effect=infer_effect(name, argument_names(self.input_schema)),
            repeatable=self.repeatable,
            spend=self.spend,
            cost_usd=self.cost_usd,
            errors=self.errors,
            overrides=self.policy,
            schema=ArgumentSchema(self.input_schema),
            lookups=self.lookups,
            labels=self.labels,
            rules=self.rules,
            limits=self.limits,
            fills=self.fills,
            compare=replace(self.compare, keep=keep),
            approvers=self.approvers,
            verify=self.verify,
        )
        tool = link(tool, policy)
        amounts = (
            [f"{pointer_to(path)}/" for path in self.spend.paths("amount")] if self.spend else []
        )
        hidden = any(amount.startswith(f"{each}/") for amount in amounts for each in self.redact)
        return replace(tool, redact=self.redact, redacts_amount=hidden)


def argument_names(schema: dict[str, Any]) -> list[str]:
    return [name for name, _ in entries(schema, "properties")]


def parse_definition(name: str, document: Any) -> ToolDefinition:
    if not isinstance(document, dict):
        raise Invalid("A tool must be an object, with at least `tier` and `upstream`")
    if document.get("name", name) != name:
        raise Invalid(f"name: the tool is {name}; to rename it, register it under the new name")
    ignored = {"name"}
    if document.keys() >= _REPORTED:
        # What was only inferred stays so, or it would outlive a change of tier.
        inferred = document.get("repeatable") == document.get("inferred_repeatable")
        ignored |= {*_REPORTED - {"rules"}, "inferred_repeatable", "call_rules", "warnings"}
        ignored |= {"repeatable"} if inferred else set()
        # There `rules` has the tier's settings. One that was added beside them is meant too.
        added = {name: rule for name, rule in entries(document, "rules") if isinstance(rule, dict)}
        document = document | {"rules": dict(entries(document, "call_rules")) | added}
    document = {key: value for key, value in document.items() if key not in ignored}
    if isinstance(document.get("tier"), str):
        document["tier"] = parse_tier(document["tier"])
    if isinstance(document.get("upstream"), dict):
        kind = "mcp" if "server" in document["upstream"] else "http"
        document["upstream"] = {"kind": kind, **document["upstream"]}
        check_entries(document["upstream"], "headers", str, "upstream.")
        check_entries(document["upstream"], "env", str, "upstream.")
        check_entries(document["upstream"], "placement", Place, "upstream.")
    definition = parse(with_rules_checked(document), ToolDefinition)
    ArgumentSchema(definition.input_schema).compile()
    definition.as_tool(name)
    return definition


def load_definition(stored: str) -> ToolDefinition:
    return parse(decode_stored(stored), ToolDefinition)
