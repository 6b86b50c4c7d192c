"""Sending with an access token: the gateway's own, kept until it ages, or a person's."""

import asyncio
import time
from collections.abc import Awaitable
from typing import Any

import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from gateway.upstreams.callers import Caller
from gateway.upstreams.deadline import NOT_READY, Deadline
from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import HttpRequest
from gateway.upstreams.oauth.accounts import Accounts, Token
from gateway.upstreams.oauth.tokens import Client, NoToken, fetch_grant
from gateway.upstreams.scrubbing import secrets_in
from policies.replies.reply import Reply
from tool_registry.upstreams.oauth_client import OAuthClient
from tool_registry.upstreams.remotes import Remote
from tool_registry.upstreams.tls import Tls

_UNSTATED_LIFETIME = 3540
Fetching = asyncio.Task[tuple[Token, float] | Reply]


class AuthorizedSender:
    def __init__(self, sender: HttpSender, accounts: Accounts | None = None) -> None:
        self._sender, self._accounts = sender, accounts
        self._own: LRUCache[bytes, Fetching] = LRUCache(maxsize=4096)

    def send(
        self, request: HttpRequest, remote: Remote, caller: Caller, **options: Any
    ) -> Awaitable[Reply]:
        if remote.oauth is None:
            return self._sender.send(request, **options)
        return self._send_with_token(request, remote, remote.oauth, caller, options)

    async def _send_with_token(
        self,
        request: HttpRequest,
        remote: Remote,
        oauth: OAuthClient,
        caller: Caller,
        options: dict[str, Any],
    ) -> Reply:
        accounts = self._accounts if oauth.grant == "user" else None
        deadline, refused = Deadline(options["timeout_seconds"]), None
        while True:
            if accounts is None:
                token = await self._own_token(oauth, remote.tls, refused, deadline)
            else:
                token = await accounts.token(remote, caller, refused, deadline)
            if isinstance(token, Reply):
                return token
            if (seconds := deadline.seconds_to_send()) is None:
                return NOT_READY
            header = {"Authorization": f"Bearer {token.text}"}
            secrets = (*secrets_in(tuple(header.items())), *request.secrets)
            signed = replace(request, headers=request.headers | header, secrets=secrets)
            options["timeout_seconds"] = seconds
            reply = await self._sender.send(signed, **options)
            if reply.status != 401:
                return reply
            # A token can be withdrawn early. A 401 did nothing, so even a write may go again.
            if refused is not None or token.is_new:
                self._drop((oauth, remote.tls), token.text)
                return accounts.missing(remote, caller) if accounts else reply
            refused = token.text

    async def _own_token(
        self, oauth: OAuthClient, tls: Tls | None, refused: str | None, deadline: Deadline
    ) -> Token | Reply:
        """One fetch serves every call that is waiting."""
        self._drop((oauth, tls), refused)
        fetching = self._own.get(key := msgspec.json.encode((oauth, tls)))
        if fetching is not None and fetching.done():
            if isinstance(kept := fetching.result(), tuple) and time.monotonic() < kept[1]:
                return Token(kept[0].text, is_new=False)
            fetching = None
        if fetching is None:
            fetching = self._own[key] = asyncio.create_task(self._fetch(oauth, tls))
        if not await deadline.waited_for(fetching):
            return NOT_READY
        return fetched if isinstance(fetched := fetching.result(), Reply) else fetched[0]

    def _drop(self, client: tuple[OAuthClient, Tls | None], token: str | None) -> None:
        fetching = self._own.get(key := msgspec.json.encode(client)) if token else None
        kept = fetching.result() if fetching and fetching.done() else None
        if isinstance(kept, tuple) and kept[0].text == token:
            del self._own[key]

    async def _fetch(self, oauth: OAuthClient, tls: Tls | None) -> tuple[Token, float] | Reply:
        """With the time at which to fetch another."""
        asked_at, client = (
            time.monotonic(),
            Client(oauth.client_id, oauth.client_secret, oauth.send_in, tls),
        )
        form = {**oauth.parameters, "grant_type": "client_credentials"}
        form |= {"scope": oauth.scope} if oauth.scope else {}
        try:
            grant = await fetch_grant(self._sender, oauth.token_url, client, form)
        except NoToken as failure:
            return failure.reply
        seconds = _UNSTATED_LIFETIME if grant.good_for is None else grant.good_for
        return Token(grant.access_token, is_new=True), asked_at + seconds
