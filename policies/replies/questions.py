"""Which of a tool's questions can be put to its user, and what the model hears of the others."""

from typing import Any

from policies.replies.body import field, string
from policies.replies.reasons import one_line

ELICITATION = "elicitation/create"
MODES = ("form", "url")
# The SDKs' clients give up after as many.
MAX_ROUNDS = 10
CANCELLED = {"action": "cancel"}

SESSION_LOST = (
    "The server no longer has this run's session, so this call was made in a new one. Whatever "
    "earlier calls left there, such as an open page or a sign-in, is gone: set it up again."
)
NO_CLIENT = "this client takes no questions (that needs MCP 2026-07-28, with elicitation)"
NOT_WHOSE = "its server has several calls in hand, and does not say which one is asking"
TOO_MANY = f"it has asked {MAX_ROUNDS} times in this call"
UNANSWERED = "The tool asked the user a question, and no answer came in time."
_NOT_FOR_THE_USER = {
    "sampling/createMessage": "it is for the model (sampling), which the gateway does not offer",
    "roots/list": "it is for the client's folders (roots), which the gateway does not offer",
}


def modes_in(capabilities: Any) -> tuple[str, ...]:
    """A client that names no mode takes forms."""
    if not isinstance(declared := field(capabilities, "elicitation"), dict):
        return ()
    return tuple(mode for mode in MODES if mode in declared) or MODES[:1]


def as_capabilities(modes: tuple[str, ...]) -> dict[str, Any]:
    return {"elicitation": {mode: {} for mode in modes}} if modes else {}


def why_not_asked(request: Any, modes: tuple[str, ...]) -> str | None:
    """`request` is a server's, with its `method` and `params`."""
    if (method := string(request, "method")) != ELICITATION:
        return _NOT_FOR_THE_USER.get(method, "it is of a kind that the gateway does not know")
    if not modes:
        return NO_CLIENT
    mode = string(request, "params", "mode") or "form"
    return None if mode in modes else f"this client takes only questions by {modes[0]}"


def not_passed_on(request: Any, why: str) -> str:
    words = " ".join(filter(None, (string(request, "params", key) for key in ("message", "url"))))
    quoted = f' ("{one_line(words)}")' if words else ""
    return f"The tool asked a question{quoted}. It was not passed on, because {why}."


def is_declined(answers: dict[str, Any]) -> bool:
    return any(field(answer, "action") != "accept" for answer in answers.values())
