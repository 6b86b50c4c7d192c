"""Access tokens from the company's OpenID Connect providers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from hashlib import sha256

import aiohttp
import jwt
from cachetools import TTLCache

from gateway.auth.provider import Provider
from gateway.auth.sign_in import SignIn
from gateway.auth.tokens import Credential
from gateway.settings import Settings
from policies.access.issuers import Issuer, is_id_token
from policies.values.errors import Unauthenticated


class Providers:
    def __init__(self, session: aiohttp.ClientSession, settings: Settings) -> None:
        self._settings = settings
        self._verified: TTLCache[str, Credential] = TTLCache(maxsize=10_000, ttl=60)
        every = [Provider(session, settings.network, each) for each in settings.other_issuers]
        # The one that people sign in with, and that MCP clients are sent to.
        self.main: Provider | None = None
        self.sign_in: SignIn | None = None
        if settings.oidc_issuer is not None:
            issuer = Issuer(
                name="",
                issuer=settings.oidc_issuer,
                audiences=settings.audiences,
                rules=settings.claim_rules,
                subject_claim=settings.oidc_subject_claim,
            )
            every.append(main := Provider(session, settings.network, issuer))
            self.main = main
            self.sign_in = SignIn(main, settings) if settings.oidc_client_id else None
        self.by_issuer = {each.issuer.issuer.rstrip("/"): each for each in every}

    async def verify(self, token: str) -> Credential:
        """An access token that was issued for this gateway."""
        if (credential := self._verified.get(token)) is None:
            provider = self._named_in(token)
            if not provider.issuer.audiences:
                raise Unauthenticated("Set TIERGATE_OIDC_AUDIENCE to accept the provider's tokens")
            claims = await provider.claims(token, provider.issuer.audiences)
            if is_id_token(claims, self._settings.oidc_client_id):
                raise Unauthenticated("This is an ID token; send the access token")
            credential = self._verified[token] = Credential(
                principal=provider.issuer.bearer_of(claims, self._settings.other_issuers),
                id=str(claims.get("jti") or sha256(token.encode()).hexdigest()[:32]),
                parent_id=None,
                issued_at=float(claims.get("iat", 0)),
                expires_at=float(claims["exp"]),
            )
        return credential.unexpired()

    def _named_in(self, token: str) -> Provider:
        """This only picks whose keys must verify it."""
        with suppress(jwt.PyJWTError, KeyError):
            named = jwt.decode(token, options={"verify_signature": False})["iss"]
            return self.by_issuer[str(named).rstrip("/")]
        raise Unauthenticated("The token's issuer (`iss`) is not one that this gateway trusts")


@asynccontextmanager
async def open_providers(settings: Settings) -> AsyncIterator[Providers]:
    async with aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=10), cookie_jar=aiohttp.DummyCookieJar()
    ) as session:
        yield Providers(session, settings)
