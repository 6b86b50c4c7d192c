"""An identity provider's endpoints and signing keys, fetched when needed and kept a while."""

import asyncio
import time
from typing import Any

import aiohttp
import jwt
import msgspec
import structlog

from policies.values.errors import Unavailable

_MAX_AGE = 600
# A token with an unknown key id may mean a rotation. It may also be made up, again and again.
_MIN_AGE = 1
log = structlog.get_logger()


class Endpoints(msgspec.Struct):
    issuer: str
    jwks_uri: str
    authorization_endpoint: str = ""
    token_endpoint: str = ""
    token_endpoint_auth_methods_supported: list[str] = []


class ProviderKeys:
    def __init__(self, session: aiohttp.ClientSession, issuer: str) -> None:
        self._session, self._issuer = session, issuer.rstrip("/")
        self._known: tuple[Endpoints, list[jwt.PyJWK]] | None = None
        self._asked_at = float("-inf")
        self._asking = asyncio.Lock()

    async def endpoints(self) -> Endpoints:
        return (await self._no_older_than(_MAX_AGE))[0]

    async def keys_for(self, key_id: str | None) -> list[jwt.PyJWK]:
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
                except (aiohttp.ClientError, TimeoutError, ValueError, jwt.PyJWTError) as error:
                    # The keys that we have stay good, so its outage need not be ours.
                    log.warning("identity provider unusable", cause=repr(error)[:300])
                self._asked_at = time.monotonic()
        if self._known is None:
            raise Unavailable("The gateway cannot get its identity provider's keys; see its log")
        return self._known

    async def _fetch(self) -> tuple[Endpoints, list[jwt.PyJWK]]:
        found = await self._get(f"{self._issuer}/.well-known/openid-configuration")
        endpoints = msgspec.convert(found, Endpoints)
        if endpoints.issuer.rstrip("/") != self._issuer:
            raise ValueError(f"its issuer is {endpoints.issuer}, not TIERGATE_OIDC_ISSUER")
        keys = jwt.PyJWKSet.from_dict(await self._get(endpoints.jwks_uri)).keys
        return endpoints, [k for k in keys if k.key_type != "oct" and k.public_key_use != "enc"]

    async def _get(self, url: str) -> dict[str, Any]:
        async with self._session.get(url, raise_for_status=True) as response:
            return msgspec.json.decode(await response.read(), type=dict[str, Any])
