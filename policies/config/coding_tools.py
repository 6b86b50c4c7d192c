"""The tools that coding agents run themselves. They need no registering: each gets a tier here."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import Any

from policies.config.effects import REPEATING, Effect, infer_effect
from policies.config.linking import link
from policies.config.policy import Policy
from policies.config.tiers import Tier, ToolOverrides
from policies.config.tools import Tool
from policies.expressions.shell import shell_kind
from policies.values.fingerprints import fingerprint
from policies.values.names import snake_case


class Kind(StrEnum):
    """The value has the names that Claude Code, Codex and Gemini CLI give such tools."""

    SHELL = "Bash run_shell_command"
    # Commands that `shell_kind` cannot read, or that stay running.
    PROGRAM = "PowerShell Monitor"
    EDIT = "Edit MultiEdit Write NotebookEdit apply_patch replace write_file"
    READ = (
        "Read Glob Grep LS LSP WebFetch WebSearch ToolSearch ListMcpResourcesTool "
        "ReadMcpResourceTool view_image read_file read_many_files list_directory glob grep_search "
        "search_file_content web_fetch google_web_search"
    )
    WAIT = "BashOutput TaskOutput wait_agent read_background_output list_background_processes"
    DELEGATE = "Agent Task spawn_agent invoke_agent"
    # The agent's own plans, notes, questions and helpers.
    BOOKKEEPING = (
        "TodoWrite TaskCreate TaskUpdate TaskGet TaskList TaskStop KillShell Skill SendMessage "
        "AskUserQuestion EnterPlanMode ExitPlanMode update_plan request_user_input send_input "
        "close_agent resume_agent write_todos save_memory activate_skill ask_user enter_plan_mode "
        "exit_plan_mode complete_task"
    )


_BUILT_IN = {name: kind for kind in Kind for name in kind.value.split()}
_SHIPPED = {
    Kind.SHELL: (Tier.MUTATION, Effect.COMMAND),
    Kind.PROGRAM: (Tier.MUTATION, Effect.COMMAND),
    Kind.EDIT: (Tier.MUTATION, Effect.SET),
    Kind.READ: (Tier.READ_ONLY, Effect.OTHER),
    Kind.WAIT: (Tier.READ_ONLY, Effect.OTHER),
    Kind.DELEGATE: (Tier.COMPUTE, Effect.OTHER),
    Kind.BOOKKEEPING: (Tier.COMPUTE, Effect.OTHER),
}
# These change nothing in what a tool does: when it is run, and how the model describes the call.
_SCHEDULING = ("wait_for_previous",)
_WORDING = ("description", "instruction")
_READS = re.compile(r"(get|list|read|search|find|fetch|view|show|describe|lookup)(_|$)")
_CODEX_GROUP = re.compile(r"^multi_agent_v\d+_*")
# Files change where the gateway cannot see, so the same edit may be needed again.
_RUNS_AGAIN = ToolOverrides(dedupe="none")


class CodingTools:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._linked = lru_cache(maxsize=1024)(self._link)

    def find(self, name: str, arguments: dict[str, Any]) -> Tool:
        """With policy's rules. One that is not built in, as an MCP server's, goes by its name."""
        if (kind := kind_of(name)) is None:
            reads = _READS.match(snake_case(_less_its_server(name)))
            tier, effect = Tier.READ_ONLY if reads else Tier.MUTATION, infer_effect(name, arguments)
            texts = (value for value in arguments.values() if isinstance(value, str))
            repeats = Tool(name=name, tier=tier, effect=effect).repeats(texts)
            return self._linked(name, tier, effect, repeats)
        (tier, effect), command = _SHIPPED[kind], arguments.get("command")
        if kind is Kind.SHELL and isinstance(command, str) and shell_kind(command) == "read":
            tier = Tier.READ_ONLY
        return self._linked(name, tier, effect, effect in REPEATING)

    def of_call(self, name: str, tier: Tier | None, effect: Effect, repeats: bool) -> Tool:
        """From what a stored call has kept of it."""
        return self._linked(name, tier or Tier.MUTATION, effect, repeats)

    def _link(self, name: str, tier: Tier, effect: Effect, repeats: bool) -> Tool:
        tool = Tool(
            name=name,
            tier=tier,
            digest="shipped",
            local=True,
            polling=kind_of(name) is Kind.WAIT,
            effect=effect,
            repeatable=repeats,
            overrides=_RUNS_AGAIN,
        )
        return link(tool, self._policy)


def kind_of(name: str) -> Kind | None:
    return _BUILT_IN.get(_CODEX_GROUP.sub("", name))


def is_a_coding_agents(name: str) -> bool:
    """A built-in tool's name, or one that such an agent would give an MCP server's."""
    return kind_of(name) is not None or name.startswith("mcp_")


def simple_name(name: str) -> str:
    """As a tool could be registered. Of a name that is too long, the end says what it does."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return plain if len(plain) <= 64 else f"{plain[:20]}_{fingerprint(name)[:6]}_{plain[-36:]}"


def without_asides(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that make two calls the same."""
    worded = kind_of(name) in (Kind.SHELL, Kind.PROGRAM, Kind.EDIT, Kind.DELEGATE)
    asides = _SCHEDULING + _WORDING if worded else _SCHEDULING
    return {key: value for key, value in arguments.items() if key not in asides}


def _less_its_server(name: str) -> str:
    """From `mcp__github__get_issue`, or Gemini CLI's `mcp_github_get_issue`."""
    return name.rpartition("__")[2] if "__" in name else re.sub(r"^mcp_[^_]+_", "", name)
