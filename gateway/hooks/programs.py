"""How each coding agent differs: its events, its results, its answers and its settings."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gateway.hooks.events import Moment, ToolUse
from policies.expressions.shell import shell_kind
from policies.replies.local_results import LocalResult

# Whole files, copies of the arguments, and what differs each time.
_CLAUDE_EXTRAS = {
    *("originalFile", "oldString", "newString", "prompt", "agentId", "harnessSectionHash"),
    *("usage", "totalTokens", "totalDurationMs", "durationMs", "durationSeconds"),
}
_CODEX_HEAD = re.compile(r"Exit code: (\d+)\nWall time: .*\n")
_GEMINI_EXTRAS = re.compile(
    r"\A<untrusted_context>\n|\n</untrusted_context>\Z|\n(Process Group PGID|Background PIDs): .*|"
    r" \(PID: \d+\)"
)
_GEMINI_EXIT = re.compile(r"\n(Exit Code: -?[1-9]\d*|Signal: \w+)\Z")
_TESTS_FAILED = re.compile(r"\b[1-9]\d* (tests? )?(failed|failing|failures?)\b")
_SEARCHES = re.compile(r"\b(e?grep|rg)\s")
_SILENT_EXIT = ("Exit code 1", "Output: (empty)\nExit Code: 1")


@dataclass(frozen=True, kw_only=True)
class Program:
    title: str
    events: dict[str, Moment]
    result_of: Callable[[ToolUse], LocalResult]
    # Whether it reads a denial from `permissionDecision`, and not from `decision`.
    has_permissions: bool = True
    # Whether it can be told to end its turn.
    stops: bool = True
    # Tools that it sends no event for when they fail.
    fail_silently: tuple[str, ...] = ()
    # Its folder in a home or a project, the file there, and the variable that moves it.
    folder: str
    file: str = "settings.json"
    folder_variable: str
    # Whether that variable names the folder's parent.
    variable_is_home: bool = False
    timeout_units_a_second: int = 1

    def denial(self, event: str, reason: str) -> dict[str, Any]:
        if not self.has_permissions:
            return {"decision": "block", "reason": reason}
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": event, **decision}}

    def warning(self, event: str, words: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": words}}

    def stop(self, reason: str) -> dict[str, Any]:
        """To go with a denial. Codex would take any more fields as no denial at all."""
        return {"continue": False, "stopReason": reason} if self.stops else {}


def _failure(use: ToolUse, said: Any) -> LocalResult:
    """A search says that it found nothing by exiting with 1."""
    if str(said).strip() in _SILENT_EXIT and _SEARCHES.search(use.command):
        return LocalResult(result="No matches found")
    return LocalResult(error=said)


def _claude_result(use: ToolUse) -> LocalResult:
    said = use.tool_response
    if use.error is not None:
        return _failure(use, use.error)
    if isinstance(said, dict) and "stdout" in said:
        said = "\n".join(str(said[stream]) for stream in ("stdout", "stderr") if said.get(stream))
    elif isinstance(said, dict):
        extras = {*_CLAUDE_EXTRAS, "content"} if "structuredPatch" in said else _CLAUDE_EXTRAS
        said = {name: value for name, value in said.items() if name not in extras}
    return LocalResult(result=said)


def _codex_result(use: ToolUse) -> LocalResult:
    """Only a patch says how it ended. Of a command, only a count of failed tests tells."""
    if not isinstance(said := use.tool_response, str):
        return LocalResult(result=said)
    if (head := _CODEX_HEAD.match(said)) is None:
        failed = _TESTS_FAILED.search(said[-300:]) and shell_kind(use.command) != "read"
        return LocalResult(error=said) if failed and use.command else LocalResult(result=said)
    output = said[head.end() :]
    return LocalResult(result=output) if head[1] == "0" else LocalResult(error=output)


def _gemini_result(use: ToolUse) -> LocalResult:
    said = use.tool_response
    if isinstance(said, dict) and (error := said.get("error")):
        return LocalResult(error=error.get("message", error) if isinstance(error, dict) else error)
    said = said.get("llmContent") if isinstance(said, dict) else said
    if not isinstance(said, str):
        return LocalResult(result=said)
    if use.tool_name in ("replace", "write_file"):
        return LocalResult(result=said.partition(" Here is the updated code:")[0])
    said = _GEMINI_EXTRAS.sub("", said)
    failed = use.tool_name == "run_shell_command" and _GEMINI_EXIT.search(said[-100:])
    return _failure(use, said) if failed else LocalResult(result=said)


_OF_CLAUDE_AND_CODEX = {
    "UserPromptSubmit": Moment.PROMPT,
    "PreToolUse": Moment.BEFORE,
    "PostToolUse": Moment.AFTER,
    "SubagentStop": Moment.SUB_AGENT_END,
}
PROGRAMS = {
    "claude-code": Program(
        title="Claude Code",
        events=_OF_CLAUDE_AND_CODEX
        | {"PostToolUseFailure": Moment.AFTER, "PostToolBatch": Moment.BATCH},
        result_of=_claude_result,
        folder=".claude",
        folder_variable="CLAUDE_CONFIG_DIR",
    ),
    "codex": Program(
        title="Codex",
        events=_OF_CLAUDE_AND_CODEX,
        result_of=_codex_result,
        stops=False,
        fail_silently=("apply_patch",),
        folder=".codex",
        file="hooks.json",
        folder_variable="CODEX_HOME",
    ),
    "gemini-cli": Program(
        title="Gemini CLI",
        events={
            "BeforeAgent": Moment.PROMPT,
            "BeforeTool": Moment.BEFORE,
            "AfterTool": Moment.AFTER,
        },
        result_of=_gemini_result,
        has_permissions=False,
        folder=".gemini",
        folder_variable="GEMINI_CLI_HOME",
        variable_is_home=True,
        timeout_units_a_second=1000,
    ),
}
