"""Reading a server's answer outside any call: a list, to its last page, or one result."""

from collections.abc import Awaitable, Callable
from typing import Any

from policies.replies.body import Body, field, string
from policies.replies.reasons import one_line
from policies.replies.reply import Fault, Reply

# Each list's method, and the member of its result that has the items.
LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
_MAX_PAGES = 1000


class NoResult(Exception):
    def __init__(self, reply: Reply, cause: str = "") -> None:
        said = one_line(string(Body(reply.body).document, "error", "message"))
        if reply.fault is Fault.TOO_LARGE:
            cause = f"its answer is larger than {reply.cause}"
        elif reply.status >= 300:
            cause = f"it answered HTTP {reply.status}"
        super().__init__(cause or reply.cause or said or "its answer is not MCP")
        self.reply = reply


def result_in(reply: Reply) -> dict[str, Any]:
    result = field(Body(reply.body).document, "result")
    if reply.fault or reply.status >= 300 or not isinstance(result, dict):
        raise NoResult(reply)
    return result


async def read_list(
    method: str, send: Callable[[dict[str, Any]], Awaitable[Reply]]
) -> list[dict[str, Any]]:
    """All of it or `NoResult`, since a part would pass for a server that has lost the rest."""
    found: list[dict[str, Any]] = []
    cursors: list[str] = []
    while True:
        reply = await send({"cursor": cursors[-1]} if cursors else {})
        page = result_in(reply)
        if not isinstance(listed := page.get(LISTS[method]), list):
            raise NoResult(reply)
        found += [item for item in listed if isinstance(item, dict)]
        # An empty cursor is a cursor like any other.
        if not isinstance(cursor := page.get("nextCursor"), str):
            return found
        if cursor in cursors:
            raise NoResult(reply, "its list never ends, since it gave the same cursor twice")
        if len(cursors) >= _MAX_PAGES:
            raise NoResult(reply, f"its list has more than {_MAX_PAGES} pages")
        cursors.append(cursor)
