"""A JSON answer as plain ASGI, which costs a fraction of one of Litestar's."""

from typing import Any

from litestar.types import ASGIApp, Receive, Scope, Send

from policies.values.json_values import encode_json


def json_response(content: Any, code: int = 200, headers: dict[str, str] | None = None) -> ASGIApp:
    body = encode_json(content)
    head = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    head += [(name.encode(), value.encode()) for name, value in (headers or {}).items()]

    async def respond(_scope: Scope, _receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": code, "headers": head})
        await send({"type": "http.response.body", "body": body, "more_body": False})

    return respond
