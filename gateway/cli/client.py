"""The HTTP API, as the commands use it."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from gateway.cli.target import find_target
from policies.access.principals import OVERSEERS
from policies.values.errors import Invalid, Refused
from policies.values.json_values import decode_stored, encode_json

_TIMEOUT_SECONDS = 60
_PAGE_SIZE = 200


class Client:
    """Follows no redirect and uses no proxy, so a token goes only where it is meant to."""

    def __init__(self, project: str | None, target: tuple[str, str] | None = None) -> None:
        self._url, self._token = target or find_target(project, "local", OVERSEERS)

    def get(self, *path: str, **query: object) -> Any:
        return self.request("GET", *path, query=query)

    def post(self, *path: str, wait: object = None, **fields: object) -> Any:
        return self.request("POST", *path, body=_given(fields), wait=wait)

    def page(self, *path: str, limit: int, **filters: object) -> dict[str, Any]:
        """Up to `limit` items, from as many of the server's pages as that takes."""
        items: list[Any] = []
        cursor = None
        while True:
            size = min(limit - len(items), _PAGE_SIZE)
            answer = self.get(*path, limit=size, cursor=cursor, **filters)
            items += answer["items"]
            cursor = answer["next_cursor"]
            if cursor is None or len(items) >= limit:
                return {"items": items, "next_cursor": cursor}

    def request(
        self,
        method: str,
        *path: str,
        query: dict[str, object] | None = None,
        body: object = None,
        wait: object = None,
    ) -> Any:
        # Only an agent's subject may hold a slash.
        if stray := [part for part in path if not part or ("/" in part and path[0] != "agents")]:
            raise Invalid(f"{stray[0]!r} is not a name or an id.")  # It would reach another route.
        target = "/v1/" + "/".join(quote(segment, safe="") for segment in path)
        if parameters := _given(query or {}):
            target += f"?{urlencode(parameters)}"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        if wait:
            headers["Prefer"] = f"wait={wait}"
        content = None if body is None else encode_json(body)
        return self._read(*self._send(method, target, headers, content))

    def _send(
        self, method: str, target: str, headers: dict[str, str], content: bytes | None
    ) -> tuple[int, bytes]:
        try:
            url = urlsplit(self._url)
            kind = {"http": HTTPConnection, "https": HTTPSConnection}[url.scheme]
            with closing(kind(url.netloc, timeout=_TIMEOUT_SECONDS)) as connection:
                connection.request(method, url.path + target, content, headers)
                response = connection.getresponse()
                return response.status, response.read()
        except (OSError, HTTPException) as error:
            raise Invalid(
                f"No answer from {self._url}: {error}. "
                "Check TIERGATE_URL, and that the gateway is running."
            ) from None
        except ValueError:
            raise Invalid("TIERGATE_URL must look like https://tiergate.example.com") from None

    def _read(self, status: int, content: bytes) -> Any:
        if status == 204:
            return None
        try:
            answer = decode_stored(content)
        except (ValueError, ArithmeticError, RecursionError):
            answer = None
        if not isinstance(answer, dict) or (status >= 300 and "detail" not in answer):
            raise Invalid(
                f"{self._url} answered {status}, but not as Tiergate. Check TIERGATE_URL."
            )
        if status == 401:
            raise Refused(
                f"{answer['detail'].rstrip('.')}. Set TIERGATE_TOKEN to a token from "
                "`tiergate token`, run with the gateway's TIERGATE_SECRET_KEY."
            )
        if status >= 300:
            raise Refused(answer["detail"])
        return answer


def _given(values: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}
