"""One identity provider. Its endpoints and keys are fetched when needed, and kept a while."""

import asyncio
import time
from pathlib import Path
from typing import Any

import aiohttp
import jwt
import msgspec
import structlog
from yarl import URL

from gateway.network import Network, pem_in
from gateway.upstreams.failures import barrier_in
from policies.access.issuers import Issuer
from policies.values.errors import Invalid, Unauthenticated, Unavailable
from tool_registry.upstreams.tls import Tls

# Public-key ones only, so that a published key can never pass for a shared secret.
_ALGORITHMS = ["EdDSA", *(f"{k}{bits}" for k in ("RS", "PS", "ES") for bits in (256, 384, 512))]
_CLOCK_SKEW = 30
_MAX_AGE = 600
# A token with an unknown key id may mean a rotation. It may also be made up, again and again.
_MIN_AGE = 1
FAILURES = (aiohttp.ClientError, OSError, ValueError, Invalid, jwt.PyJWTError)
log = structlog.get_logger()


class Endpoints(msgspec.Struct):
    issuer: str
    jwks_uri: str
    authorization_endpoint: str = ""
    token_endpoint: str = ""
    userinfo_endpoint: str = ""
    token_endpoint_auth_methods_supported: list[str] = []


class Provider:
    def __init__(self, session: aiohttp.ClientSession, network: Network, issuer: Issuer) -> None:
        self._session, self._network, self.issuer = session, network, issuer
        self._known: tuple[Endpoints, list[jwt.PyJWK]] | None = None
        self._asked_at = float("-inf")
        self._asking = asyncio.Lock()

    async def endpoints(self) -> Endpoints:
        return (await self._no_older_than(_MAX_AGE))[0]

    async def claims(self, token: str, audiences: list[str] | None) -> dict[str, Any]:
        """Of a token that it signed. With no `audiences`, for whomever."""
        try:
            keys = await self._keys_for(jwt.get_unverified_header(token).get("kid"))
            issuer = (await self.endpoints()).issuer
            for key in keys:
                try:
                    return jwt.decode(
                        token,
                        key.key,
                        algorithms=_ALGORITHMS,
                        audience=audiences,
                        issuer=issuer,
                        leeway=_CLOCK_SKEW,
                        options={"require": ["exp"], "verify_aud": audiences is not None},
                    )
                except (jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):
                    continue  # Another key, perhaps of another type, may be the one.
        except jwt.PyJWTError as error:
            raise Unauthenticated(f"The provider's token is not valid here: {error}") from None
        raise Unauthenticated("The token was not signed by this gateway's identity provider")

    async def ask(self, method: str, url: str, **options: Any) -> dict[str, Any]:
        """Its JSON answer. Raises one of `FAILURES`."""
        roots = self.issuer.ca_file
        options |= self._network.options(url, Tls(ca=pem_in(Path(roots))) if roots else None)
        async with self._session.request(method, url, **options) as response:
            return msgspec.json.decode(await response.read(), type=dict[str, Any])

    async def _keys_for(self, key_id: str | None) -> list[jwt.PyJWK]:
        for age in (_MAX_AGE, _MIN_AGE):
            _, keys = await self._no_older_than(age)
            if found := [key for key in keys if key_id in (None, key.key_id)]:
                return found
        return []

    async def _no_older_than(self, seconds: float) -> tuple[Endpoints, list[jwt.PyJWK]]:
        # While the provider is being asked, and perhaps hangs, the keys that we have will do.
        if self._known and seconds == _MAX_AGE and self._asking.locked():
            return self._known
        async with self._asking:
            if time.monotonic() - self._asked_at > (seconds if self._known else _MIN_AGE):
                try:
                    self._known = await self._fetch()
                except FAILURES as error:
                    # The keys that we have stay good, so its outage need not be ours.
                    self.warn(error)
                self._asked_at = time.monotonic()
        if self._known is None:
            raise Unavailable("The gateway cannot get its identity provider's keys; see its log")
        return self._known

    async def _fetch(self) -> tuple[Endpoints, list[jwt.PyJWK]]:
        issuer = self.issuer.issuer.rstrip("/")
        if self.issuer.jwks_url:
            endpoints = Endpoints(self.issuer.issuer, self.issuer.jwks_url)
        else:
            found = await self._get(f"{issuer}/.well-known/openid-configuration")
            endpoints = msgspec.convert(found, Endpoints)
        if endpoints.issuer.rstrip("/") != issuer:
            raise ValueError(f"it calls itself {endpoints.issuer}; give that as the issuer")
        keys = jwt.PyJWKSet.from_dict(await self._get(endpoints.jwks_uri)).keys
        return endpoints, [k for k in keys if k.key_type != "oct" and k.public_key_use != "enc"]

    async def _get(self, url: str) -> dict[str, Any]:
        # Read each time, since Kubernetes replaces it within the hour.
        token = self.issuer.token_file and Path(self.issuer.token_file).read_text("utf-8").strip()
        # Discovery may name any address, and the token is only for those that its owner gave.
        is_given = URL(url).origin() == URL(self.issuer.jwks_url or self.issuer.issuer).origin()
        headers = {"Authorization": f"Bearer {token}"} if token and is_given else {}
        return await self.ask("GET", url, headers=headers, raise_for_status=True)

    def warn(self, error: Exception) -> None:
        # Not the whole of an HTTP error, which quotes the request with its credentials.
        if isinstance(error, aiohttp.ClientResponseError):
            cause = f"it answered {error.status}"
        else:
            cause = str(error)[:300] or "it did not answer in time"
        log.warning(
            "identity provider unusable",
            issuer=self.issuer.issuer,
            cause=barrier_in(error) or cause,
        )
