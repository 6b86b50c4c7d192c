"""Each person's own tokens for an upstream.

They are read for each request, so a disconnection holds from the next one. A refresh token may
serve only once, so a replica claims it in the database first, and stores what it gets before use.
"""

import asyncio
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec

from gateway.ledger.errors import LedgerUnavailable
from gateway.ledger.ledger import Ledger
from gateway.tasks import Tasks
from gateway.upstreams.callers import Caller
from gateway.upstreams.deadline import NO_DATABASE, NOT_READY, Deadline
from gateway.upstreams.http import HttpSender
from gateway.upstreams.oauth.tokens import FETCH_SECONDS, Client, Grant, NoToken, fetch_grant
from policies.replies.reply import Fault, Reply
from policies.values.fingerprints import fingerprint
from tool_registry.upstreams.mcp_upstream import McpUpstream
from tool_registry.upstreams.remotes import Remote

CONNECT_PAGE = "/console/accounts/connect"
_CLAIM_SECONDS = 6 * FETCH_SECONDS
_STORE_TRIES = 8
# The second is GitHub's word for it.
_WITHDRAWN = ("invalid_grant", "bad_refresh_token")


class Token(NamedTuple):
    text: str
    # It was fetched for this very request, so fetching another would not help.
    is_new: bool


class Provider(msgspec.Struct, frozen=True, kw_only=True):
    """Where an account's tokens come from."""

    issuer: str = ""
    authorization_url: str
    token_url: str
    revocation_url: str = ""
    resource: str | None = None
    scope: str | None = None
    # Only if the gateway registered itself. Else it is in the definition, where it can be rotated.
    client: Client | None = None
    send_in: str = "header"
    # Its callback has `iss`.
    names_itself: bool = False

    def client_for(self, remote: Remote) -> Client:
        assert remote.oauth is not None
        own = Client(remote.oauth.client_id, remote.oauth.client_secret, self.send_in)
        return msgspec.structs.replace(self.client or own, tls=remote.tls)

    @property
    def audience(self) -> dict[str, str]:
        return {"resource": self.resource} if self.resource else {}


class Held(msgspec.Struct, frozen=True):
    # So that one row's tokens cannot be put in another.
    account_id: str
    provider: Provider
    grant: Grant


def place_of(remote: Remote) -> str:
    """Where a person's tokens go: to one MCP server, or to all of an API's origin."""
    return (
        (remote.url or "").partition("?")[0] if isinstance(remote, McpUpstream) else remote.origin
    )


def service_of(remote: Remote) -> str:
    """Tools that are alike in all this share one account."""
    oauth = remote.oauth
    assert oauth is not None
    asked = (oauth.client_id, oauth.scope, oauth.resource, oauth.parameters)
    return fingerprint(place_of(remote), oauth.urls, *asked)


def account_id(project: str, person: str, remote: Remote) -> str:
    return f"acct_{fingerprint(project, person, service_of(remote))}"


class Accounts:
    def __init__(self, ledger: Ledger, sender: HttpSender, tasks: Tasks, base_url: str) -> None:
        self.ledger, self.sender, self._tasks, self._base_url = ledger, sender, tasks, base_url
        self._refreshing: dict[str, asyncio.Task[Reply | None]] = {}

    def connect_url(self, remote: Remote, caller: Caller) -> str | None:
        """It holds no secret, and signs nobody in."""
        if caller.person is None:
            return None
        asked = {"service": service_of(remote), "person": caller.person, "project": caller.project}
        return f"{self._base_url}{CONNECT_PAGE}?{urlencode(asked)}"

    def missing(self, remote: Remote, caller: Caller) -> Reply:
        url = self.connect_url(remote, caller)
        return Reply(fault=Fault.NO_ACCOUNT, cause="its account is not connected", connect_url=url)

    async def is_connected(self, remote: Remote, caller: Caller) -> bool:
        return await self._read(remote, caller) is not None

    async def token(
        self, remote: Remote, caller: Caller, refused: str | None, deadline: Deadline
    ) -> Token | Reply:
        """Another than `refused`, which its upstream has turned down."""
        first = None
        try:
            while (found := await self._read(remote, caller)) is not None:
                sealed, held, is_old = found
                text = held.grant.access_token
                first = first or sealed
                can_last = not (is_old and held.grant.refresh_token)
                if sealed != first or (text != refused and can_last):
                    return Token(text, is_new=sealed != first)
                if not held.grant.refresh_token:
                    # It is kept, since an API may refuse one request with 401 and take the next.
                    break
                if not await deadline.waited_for(
                    refreshing := self._refresh_once(remote, sealed, held)
                ):
                    return NOT_READY
                if (failure := refreshing.result()) is not None:
                    return failure
        except LedgerUnavailable:
            return NO_DATABASE
        return self.missing(remote, caller)

    def seal(self, held: Held) -> str:
        return self.ledger.key.seal(msgspec.json.encode(held).decode())

    def open(self, sealed: str, of_account: str) -> Held | None:
        with suppress(msgspec.DecodeError):
            held = msgspec.json.decode(self.ledger.key.open(sealed), type=Held)
            return held if held.account_id == of_account else None
        return None

    async def _read(self, remote: Remote, caller: Caller) -> tuple[str, Held, bool] | None:
        if caller.person is None:
            return None
        name = account_id(caller.project, caller.person, remote)
        for sealed, is_old in await self.ledger.fetch("account_tokens", name):
            if held := self.open(sealed, name):
                return sealed, held, is_old
        return None

    def _refresh_once(
        self, remote: Remote, sealed: str, held: Held
    ) -> "asyncio.Task[Reply | None]":
        """It goes on though its callers give up, or the new token would be lost."""
        if sealed not in self._refreshing:
            task = self._refreshing[sealed] = self._tasks.spawn(self._refresh(remote, sealed, held))
            task.add_done_callback(lambda _: self._refreshing.pop(sealed))
        return self._refreshing[sealed]

    async def _refresh(self, remote: Remote, sealed: str, held: Held) -> Reply | None:
        """None once it is worth reading the account again."""
        provider, row = held.provider, (held.account_id, sealed)
        form = {"grant_type": "refresh_token", "refresh_token": held.grant.refresh_token or ""}
        try:
            if not await self.ledger.fetch("claim_refresh", *row, _CLAIM_SECONDS):
                await asyncio.sleep(0.05)
                return None
            client = provider.client_for(remote)
            grant = await fetch_grant(
                self.sender, provider.token_url, client, form | provider.audience
            )
        except LedgerUnavailable:
            return NO_DATABASE
        except NoToken as failure:
            # An owner can mend a client that they named, but not one that the gateway registered.
            is_over = failure.code in _WITHDRAWN or (
                failure.code == "invalid_client" and provider.client
            )
            await self._store("drop_account" if is_over else "release_refresh", *row)
            return None if is_over else failure.reply
        grant.refresh_token = grant.refresh_token or held.grant.refresh_token
        anew = self.seal(Held(held.account_id, provider, grant))
        return (
            None if await self._store("store_refresh", *row, anew, grant.good_for) else NO_DATABASE
        )

    async def _store(self, query: str, *arguments: object) -> bool:
        for tries in range(_STORE_TRIES):
            with suppress(LedgerUnavailable):
                await self.ledger.fetch(query, *arguments)
                return True
            await asyncio.sleep(2**tries / 8)
        return False
