"""A tool, as each kind of caller is shown it."""

from typing import Any, Literal, TypedDict

from msgspec import Struct

from policies.config.rules import Rule
from policies.config.tiers import Tier, TierRules
from tool_registry.definitions import ToolDefinition


class ToolSummary(Struct, kw_only=True):
    """What an agent or a host sees."""

    name: str
    version: int
    disabled: bool
    tier: Tier
    description: str
    input_schema: dict[str, Any]
    repeatable: bool


class ToolView(ToolDefinition, frozen=True, kw_only=True):
    """What an admin sees: the definition with its secrets masked, and the rules in force."""

    name: str
    version: int
    disabled: bool
    owner: str | None
    # Here this name is the tier's, so the definition's own `rules` are `call_rules`.
    rules: TierRules  # type: ignore[assignment]
    call_rules: dict[str, Rule]
    warnings: list[str]
    # `repeatable` is what is in force. This is the same where the definition leaves it unset.
    inferred_repeatable: bool | None


class OpenAiFunction(TypedDict):
    name: str
    description: str
    parameters: dict[str, Any]


class OpenAiTool(TypedDict):
    type: Literal["function"]
    function: OpenAiFunction


class AnthropicTool(TypedDict):
    name: str
    description: str
    input_schema: dict[str, Any]
