"""Sending with an OAuth 2 access token, fetched by client credentials and kept until it ages."""

import asyncio
import time
from base64 import b64encode
from typing import Annotated, Any
from urllib.parse import quote_plus, urlencode

import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from gateway.upstreams.deadline import NOT_READY, Deadline
from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import HttpRequest
from gateway.upstreams.scrubbing import secrets_in
from policies.replies.body import Body, string
from policies.replies.reply import Fault, Reply
from tool_registry.oauth_client import OAuthClient
from tool_registry.urls import parse_url

_FETCH_SECONDS = 10
_UNSTATED_LIFETIME = 3600


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"^[!-~]+\Z")]
    expires_in: float | None = None


class _Token(msgspec.Struct):
    header: str
    renew_at: float


class AuthorizedSender:
    def __init__(self, sender: HttpSender) -> None:
        self._sender = sender
        self._tokens: LRUCache[bytes, asyncio.Task[_Token | Reply]] = LRUCache(maxsize=4096)

    async def send(self, request: HttpRequest, oauth: OAuthClient | None, **options: Any) -> Reply:
        if oauth is None:
            return await self._sender.send(request, **options)
        key, deadline = msgspec.json.encode(oauth), Deadline(options["timeout_seconds"])
        for last_try in (False, True):
            fetching = self._current(key, oauth)
            was_kept = fetching.done()
            if not await deadline.waited_for(fetching):
                return NOT_READY
            if isinstance(token := fetching.result(), Reply):
                return token
            if (seconds := deadline.seconds_to_send()) is None:
                return NOT_READY
            header = {"Authorization": token.header}
            secrets = (*secrets_in(tuple(header.items())), *request.secrets)
            signed = replace(request, headers=request.headers | header, secrets=secrets)
            options["timeout_seconds"] = seconds
            reply = await self._sender.send(signed, **options)
            if reply.status != 401:
                break
            # A token can be withdrawn early. A 401 did nothing, so even a write may go again.
            if self._tokens.get(key) is fetching:
                del self._tokens[key]
            if last_try or not was_kept:
                break
        return reply

    def _current(self, key: bytes, oauth: OAuthClient) -> "asyncio.Task[_Token | Reply]":
        """One fetch serves every call that is waiting."""
        fetching = self._tokens.get(key)
        if fetching is None or (fetching.done() and not _is_fresh(fetching.result())):
            fetching = self._tokens[key] = asyncio.create_task(self._fetch(oauth))
        return fetching

    async def _fetch(self, oauth: OAuthClient) -> _Token | Reply:
        asked_at = time.monotonic()
        reply = await self._sender.send(
            _token_request(oauth), timeout_seconds=_FETCH_SECONDS, safe=False
        )
        if reply.fault is Fault.HOST_DENIED:
            return reply
        if reply.fault or reply.status in (408, 429) or reply.status >= 500:
            why = reply.cause or f"it answered {reply.status}"
            return Reply(fault=Fault.NEVER_LEFT, cause=f"its token server gave no token, as {why}")
        try:
            # Not strict, since some providers send `expires_in` as a string.
            grant = msgspec.json.decode(reply.body, type=_Grant, strict=False)
        except (ValueError, msgspec.DecodeError, RecursionError):
            code = string(Body(reply.body).document, "error")
            why = code if code.isidentifier() and len(code) < 40 else "no access token"
            cause = f"its token server answered {reply.status}, {why}"
            return Reply(fault=Fault.NO_CREDENTIALS, cause=cause)
        lifetime = _UNSTATED_LIFETIME if grant.expires_in is None else grant.expires_in
        return _Token(f"Bearer {grant.access_token}", asked_at + lifetime - min(60, lifetime / 10))


def _is_fresh(token: _Token | Reply) -> bool:
    return isinstance(token, _Token) and time.monotonic() < token.renew_at


def _token_request(oauth: OAuthClient) -> HttpRequest:
    form = {**oauth.parameters, "grant_type": "client_credentials"}
    if oauth.scope:
        form["scope"] = oauth.scope
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    if oauth.send_in == "body":
        form |= {"client_id": oauth.client_id, "client_secret": oauth.client_secret}
    else:
        # RFC 6749, 2.3.1: each is form-encoded before they are joined.
        pair = f"{quote_plus(oauth.client_id)}:{quote_plus(oauth.client_secret)}"
        headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    return HttpRequest(
        method="POST",
        url=parse_url(oauth.token_url).start,
        headers=headers,
        body=urlencode(form).encode(),
        idempotency_header=None,
        secrets=secrets_in((("secret", oauth.client_secret),)),
    )
