"""What the three coding agents send. Fields that a later version adds are ignored."""

import re
from enum import Enum, auto
from typing import Annotated, Any

from msgspec import Meta, Struct

Name = Annotated[str, Meta(min_length=1, max_length=1000)]
# How agents begin the prompts that they give themselves, as when a background command ends.
_AUTOMATIC = re.compile(r"\s*<(task[-_]|subagent[-_]|teammate[-_]|[\w-]*notification)")


class Moment(Enum):
    PROMPT = auto()
    BEFORE = auto()
    AFTER = auto()
    # Every call of one answer of the model has ended, whether it ran or not.
    BATCH = auto()
    SUB_AGENT_END = auto()


class Event(Struct, kw_only=True):
    session_id: str
    cwd: Annotated[str, Meta(max_length=4096)] | None = None
    agent_id: Annotated[str, Meta(max_length=255)] | None = None


class Prompt(Event, kw_only=True):
    prompt: str = ""

    @property
    def is_a_persons(self) -> bool:
        return not self.agent_id and not _AUTOMATIC.match(self.prompt)


class ToolUse(Struct, kw_only=True):
    tool_name: Name
    tool_input: dict[str, Any] | None
    tool_use_id: Name | None = None
    tool_response: Any = None
    error: Any = None

    @property
    def command(self) -> str:
        return str((self.tool_input or {}).get("command", ""))


class Batch(Event, kw_only=True):
    tool_calls: list[Any]
