"""Connecting a person's own account at an upstream, and disconnecting it."""

import hmac
import secrets
from collections.abc import Mapping
from datetime import timedelta

import msgspec
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import func, select
from sqlmodel.sql.expression import SelectOfScalar
from yarl import URL

from gateway.auth.pkce import challenge_for
from gateway.ledger.tables import AccountRow
from gateway.operations.visit import Visit
from gateway.upstreams.oauth.accounts import Held, Provider, account_id, place_of, service_of
from gateway.upstreams.oauth.discovery import CALLBACK, Discovery
from gateway.upstreams.oauth.tokens import NoToken, fetch_grant, post_form
from policies.access.principals import Role
from policies.values.errors import Conflict, NotFound
from policies.values.names import is_simple_name, quoted
from tool_registry.upstreams.remotes import Remote


class _Pending(msgspec.Struct):
    """What the browser keeps, sealed, while its person is at the provider."""

    account_id: str
    service: str
    state: str
    verifier: str
    redirect_uri: str
    provider: Provider


def remote_of(visit: Visit, service: str) -> Remote:
    for remote in visit.catalog.personal_remotes:
        if service_of(remote) == service:
            return remote
    raise NotFound(
        "This link is out of date, since its tool has changed. Have your agent try again"
    )


async def begin(visit: Visit, service: str, origin: str) -> tuple[str, str]:
    """Where to send the browser, and what it has to keep. `origin` is the gateway's own."""
    remote, caller = remote_of(visit, service), visit.caller
    assert remote.oauth is not None
    provider = await Discovery(visit.services.upstreams.accounts, remote, origin).provider()
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    name = account_id(caller.project, caller.sub, remote)
    pending = _Pending(name, service, state, verifier, origin + CALLBACK, provider)
    query = {"scope": provider.scope} if provider.scope else {}
    # OpenID Connect ignores that scope without this.
    query |= {"prompt": "consent"} if "offline_access" in (provider.scope or "").split() else {}
    query |= remote.oauth.parameters | provider.audience
    query |= {
        "response_type": "code",
        "client_id": provider.client_for(remote).id,
        "redirect_uri": pending.redirect_uri,
        "state": state,
        **challenge_for(verifier),
    }
    kept = visit.services.ledger.key.seal(msgspec.json.encode(pending).decode())
    return str(URL(provider.authorization_url).update_query(query)), kept


async def finish(visit: Visit, kept: str, query: Mapping[str, str]) -> str:
    """Gives where the account is."""
    accounts, caller = visit.services.upstreams.accounts, visit.caller
    if (text := visit.services.ledger.key.open(kept)) == kept:
        raise Conflict("Nothing was connected, since that took too long. Open the link again")
    pending = msgspec.json.decode(text, type=_Pending)
    remote, provider = remote_of(visit, pending.service), pending.provider
    is_own = pending.account_id == account_id(caller.project, caller.sub, remote)
    if not (
        is_own and hmac.compare_digest(query.get("state", "").encode(), pending.state.encode())
    ):
        raise Conflict(
            "Nothing was connected, since you did not start this here. Open the link again"
        )
    # RFC 9207: or one provider could have another's code sent to it.
    if (
        provider.issuer
        and query.get("iss", None if provider.names_itself else provider.issuer) != provider.issuer
    ):
        raise Conflict("Nothing was connected, since the answer is from another provider")
    if "code" not in query:
        raise Conflict(
            f"Nothing was connected. The provider said {quoted(query.get('error', 'nothing'))}"
        )
    form = {"grant_type": "authorization_code", "code": query["code"], **provider.audience}
    form |= {"redirect_uri": pending.redirect_uri, "code_verifier": pending.verifier}
    try:
        grant = await fetch_grant(
            accounts.sender, provider.token_url, provider.client_for(remote), form
        )
    except NoToken as failure:
        raise Conflict(f"Nothing was connected: {failure}") from None
    seconds = grant.good_for
    tokens = {
        "sealed_tokens": accounts.seal(Held(pending.account_id, provider, grant)),
        "renew_at": None if seconds is None else func.tiergate_now() + timedelta(seconds=seconds),
        "claimed_until": None,
        "created_at": func.tiergate_now(),
    }
    row = {"id": pending.account_id, "project": caller.project, "person": caller.sub}
    async with visit.stopping() as edit:
        stored = insert(AccountRow).values(**row, **tokens, upstream=place_of(remote))
        await edit.session.exec(stored.on_conflict_do_update(index_elements=["id"], set_=tokens))
        edit.audit(
            "account.connected", pending.account_id, person=caller.sub, upstream=place_of(remote)
        )
    return place_of(remote)


def in_reach(visit: Visit) -> SelectOfScalar[AccountRow]:
    """A person's own, or for an admin everyone's."""
    query = select(AccountRow).filter_by(project=visit.caller.project)
    return query if Role.ADMIN in visit.caller.roles else query.filter_by(person=visit.caller.sub)


async def disconnect(visit: Visit, name: str) -> None:
    async with visit.stopping() as edit:
        query = in_reach(visit).filter_by(id=name).with_for_update()
        if (
            row := (await edit.session.exec(query)).first() if is_simple_name(name) else None
        ) is None:
            raise NotFound(f"There is no account {quoted(name)}")
        await edit.session.delete(row)
        edit.audit("account.disconnected", name, person=row.person, upstream=row.upstream)
    # The tokens are gone from here whatever the provider says, so its answer is not looked at.
    accounts, remotes = visit.services.upstreams.accounts, visit.catalog.personal_remotes
    held = accounts.open(row.sealed_tokens, name)
    remote = next((r for r in remotes if account_id(row.project, row.person, r) == name), None)
    if held and remote and held.provider.revocation_url:
        form = {"token": held.grant.refresh_token or held.grant.access_token}
        client = held.provider.client_for(remote)
        await post_form(accounts.sender, held.provider.revocation_url, client, form)
