"""A connection to a gateway."""

import json
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, Self, TypeVar
from urllib.parse import quote, urlencode

import httpx

from tiergate import _json
from tiergate._caller import Caller
from tiergate._drivers import Awaiting, Blocking, http_options
from tiergate._requests import Patience, ask, run_path
from tiergate._runs import AsyncRun, BaseRun, Run
from tiergate._steps import Request, Steps, operation
from tiergate._tools import LocalTool, by_name

R = TypeVar("R", bound=BaseRun)


class BaseClient(Caller, Generic[R]):
    _http_type: Callable[..., Any]
    _run_type: type[R]

    def __init__(
        self,
        *,
        url: str | None = None,
        token: str | None = None,
        local_tools: Iterable[LocalTool] = (),
        timeout: float = 900,
        attempts: int = 3,
    ) -> None:
        """`url` and `token` default to TIERGATE_URL and TIERGATE_TOKEN.

        `timeout` is the seconds to wait for each answer to a call. The default outlasts two
        attempts of a compute tool. `attempts` is how often a request is tried on a bad network.
        """
        if attempts < 1 or timeout <= 0:
            raise ValueError("`attempts` and `timeout` must be above zero")
        self._patience = Patience(attempts=attempts, timeout=timeout)
        self._local_tools = by_name(local_tools)
        self._http = self._http_type(**http_options(url, token))

    @operation
    def list_tools(
        self, *, format: Literal["openai", "anthropic"] | None = None
    ) -> Steps[list[dict[str, Any]]]:
        """The tools that this token may use, as the gateway or a vendor's API describes them."""
        tools = yield from self._list("/v1/tools", format=format)
        return _with_floats(tools) if format else tools

    @operation
    def open_run(
        self,
        run_id: str | None = None,
        *,
        goal: str | None = None,
        profile: str | None = None,
        budget: Mapping[str, Any] | None = None,
        agents: Sequence[str] | None = None,
        heartbeat_seconds: float | None = None,
    ) -> Steps[R]:
        """Open a run, or change the settings of an open one. Without an id, it gets a new one."""
        run_id = f"run_{uuid.uuid4().hex}" if run_id is None else run_id
        settings = _json.given(
            goal=goal,
            profile=profile,
            budget=budget,
            agents=agents,
            heartbeat_seconds=heartbeat_seconds,
        )
        yield from ask(Request("PUT", run_path(run_id), _json.encode(settings)), self._patience)
        return self.join_run(run_id)

    @operation
    def list_escalations(self) -> Steps[list[dict[str, Any]]]:
        """Those that wait for a person. It needs an approver's token, as `decide` does."""
        return (yield from self._list("/v1/escalations", state="pending"))

    @operation
    def decide(
        self,
        escalation_id: str,
        decision: Literal["approve", "deny", "retry", "resolve"],
        /,
        *,
        wait: float = 0,
        **fields: Any,
    ) -> Steps[dict[str, Any]]:
        """`fields` are the route's, such as `reason`, `arguments`, `grant` or `executed`.

        `wait` is how many seconds to wait for the `outcome` of a call that this lets go.
        """
        path = f"/v1/escalations/{quote(escalation_id, safe='')}/{quote(decision, safe='')}"
        # A `retry` that was sent twice could pay twice.
        request = Request(
            "POST", path, _json.encode(fields), {"Prefer": f"wait={wait:f}"}, 30 + wait
        )
        return (yield from ask(request, self._patience, repeatable=False))

    def _list(self, path: str, **filters: str | None) -> Steps[list[dict[str, Any]]]:
        items: list[dict[str, Any]] = []
        cursor = None
        while True:
            query = urlencode(_json.given(**filters, cursor=cursor))
            page = yield from ask(Request("GET", f"{path}?{query}"), self._patience)
            items += page["items"]
            if not (cursor := page.get("next_cursor")):
                return items

    def join_run(self, run_id: str) -> R:
        """A run that is open already, or that its first call will open. Nothing is sent."""
        return self._run_type(self, run_id)


def _with_floats(definitions: Any) -> Any:
    """Vendors' libraries write JSON with the standard encoder, which refuses a Decimal."""
    return json.loads(_json.encode(definitions))


class Client(BaseClient[Run], Blocking):
    """For sync hosts. Threads may share one. Its own calls go to the token's or implicit run."""

    _http_type, _run_type = httpx.Client, Run

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(BaseClient[AsyncRun], Awaiting):
    """`Client` for asyncio: every method that sends a request is a coroutine."""

    _http_type, _run_type = httpx.AsyncClient, AsyncRun

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
