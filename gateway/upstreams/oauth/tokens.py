"""Asking a token server for a token, by any grant."""

from base64 import b64encode
from typing import Annotated
from urllib.parse import quote_plus, urlencode

import msgspec

from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import HttpRequest
from gateway.upstreams.scrubbing import secrets_in
from policies.replies.body import Body, string
from policies.replies.reply import Fault, Reply
from tool_registry.upstreams.tls import Tls
from tool_registry.upstreams.urls import parse_url

FETCH_SECONDS = 10


class Client(msgspec.Struct, frozen=True):
    id: str
    # Empty for a public client.
    secret: str = ""
    send_in: str = "header"
    # Its upstream's, which a token server may want too.
    tls: Tls | None = None


class Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"^[!-~]+\Z")]
    expires_in: Annotated[float, msgspec.Meta(le=10**10)] | None = None
    refresh_token: str | None = None

    @property
    def good_for(self) -> float | None:
        """Seconds, a little short of its life."""
        return self.expires_in and self.expires_in - min(60, self.expires_in / 10)


class NoToken(Exception):
    """`reply` stands for the call that needed it. `code` is the token server's, if it said no."""

    def __init__(self, reply: Reply, code: str = "") -> None:
        super().__init__(reply.cause)
        self.reply, self.code = reply, code


async def post_form(sender: HttpSender, url: str, client: Client, form: dict[str, str]) -> Reply:
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    if not client.secret:
        form = form | {"client_id": client.id}
    elif client.send_in == "body":
        form = form | {"client_id": client.id, "client_secret": client.secret}
    else:
        # RFC 6749, 2.3.1: each is form-encoded before they are joined.
        pair = f"{quote_plus(client.id)}:{quote_plus(client.secret)}"
        headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    request = HttpRequest(
        method="POST",
        url=parse_url(url).start,
        headers=headers,
        body=urlencode(form).encode(),
        tls=client.tls,
        secrets=secrets_in((("secret", client.secret),)),
    )
    return await sender.send(request, timeout_seconds=FETCH_SECONDS, safe=False)


async def fetch_grant(sender: HttpSender, url: str, client: Client, form: dict[str, str]) -> Grant:
    reply = await post_form(sender, url, client, form)
    if reply.fault is Fault.HOST_DENIED:
        raise NoToken(reply)
    if reply.fault is Fault.BARRED:
        raise NoToken(Reply(fault=reply.fault, cause=f"at its token server, {reply.cause}"))
    if reply.fault or reply.status in (408, 429) or reply.status >= 500:
        cause = f"its token server gave no token, as {reply.cause or f'it answered {reply.status}'}"
        raise NoToken(Reply(fault=Fault.NEVER_LEFT, cause=cause))
    try:
        # Not strict, since some providers send `expires_in` as a string.
        return msgspec.json.decode(reply.body, type=Grant, strict=False)
    except (ValueError, msgspec.DecodeError, RecursionError):
        code = string(Body(reply.body).document, "error")
        why = code if code.isidentifier() and len(code) < 40 else "no access token"
        cause = f"its token server answered {reply.status}, {why}"
        raise NoToken(Reply(fault=Fault.NO_CREDENTIALS, cause=cause), code) from None
