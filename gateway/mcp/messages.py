"""Reading a JSON-RPC message before the SDK does, since it would round the numbers."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from gateway.settings import Settings
from gateway.telemetry.traces import CARRIERS
from gateway.wire.incoming import header_text
from policies.replies.body import field, string
from policies.replies.questions import modes_in
from policies.values.errors import Invalid, Refused, TooLarge
from policies.values.json_values import decode_json, encode_json
from policies.values.names import check_label, check_run_id

RUN_ID = "dev.tiergate/run-id"
KEY = "dev.tiergate/idempotency-key"
_PASSED_ON = ("resources/", "prompts/", "completion/", "subscriptions/")
# Where Codex and VS Code name the task that a call belongs to.
_TASK_IDS = (("x-codex-turn-metadata", "turn_id"), ("vscode.requestId",))


class Message:
    """Any JSON at all. It is for the SDK to say whether that is a valid request."""

    def __init__(self, document: Any = None) -> None:
        self.document, self.params = document, _object(field(document, "params"))
        self.meta, found = _object(self.params.get("_meta")), field(document, "id")
        self.id: str | int | None = found if type(found) in (str, int) else None
        self.method, self.tool = string(document, "method"), string(self.params, "name")
        self.is_call = self.method == "tools/call" and self.id is not None

    @classmethod
    def exactly(cls, body: bytes, settings: Settings) -> "Message":
        limit, depth = settings.max_argument_bytes, settings.max_depth
        message = cls(decode_json(body, what="The request", max_depth=depth, wrappers=2))
        if len(body) > limit and len(encode_json(message.arguments)) > limit:
            raise TooLarge(settings.call_too_large)
        return message

    @classmethod
    def roughly(cls, body: bytes) -> "Message":
        """Good enough to address an answer, even where `exactly` refuses."""
        try:
            return cls(json.loads(body))
        except (ValueError, RecursionError):
            return cls()

    @property
    def has_run(self) -> bool:
        """Whether it goes to a server in a run's name."""
        return self.is_call or self.method.startswith(_PASSED_ON)

    @property
    def arguments(self) -> Any:
        return self.params.get("arguments") or {}

    @property
    def question_modes(self) -> tuple[str, ...]:
        """Only the newer revision declares capabilities in each request."""
        return modes_in(self.meta.get("io.modelcontextprotocol/clientCapabilities"))

    def trace(self, headers: Mapping[str, str]) -> dict[str, str]:
        in_meta = {name: text for name in CARRIERS if isinstance(text := self.meta.get(name), str)}
        return in_meta or {name: headers[name] for name in CARRIERS if name in headers}

    def key(self) -> str | None:
        key = self._text(KEY)
        return None if key is None else check_label(key, "The idempotency key")

    def run_id(self, headers: Mapping[str, str], query: Mapping[str, str]) -> str | None:
        named = self._text(RUN_ID)
        if named is None:
            header = headers.get("x-run-id")
            named = header_text(header, "X-Run-Id") if header else query.get("run_id") or None
        if named is not None:
            return check_run_id(named)
        for path in _TASK_IDS:
            # Nobody chose this id as a run's, so an unfit one is passed over.
            with suppress(Refused):
                return check_run_id(string(self.meta, *path))
        return None

    def _text(self, name: str) -> str | None:
        value = self.meta.get(name)
        if value is not None and not isinstance(value, str):
            raise Invalid(f"`{name}` in `_meta` must be a string")
        return value


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
