"""The gateway's own JWTs."""

import secrets
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import jwt
import msgspec

from policies.access.principals import Principal
from policies.values.errors import Refused, Unauthenticated
from tool_registry.credentials import derive_key

_ALGORITHM = "HS256"
_AUDIENCE = "tiergate"
_EXPIRED = "The token has expired; get a new one with `tiergate token`"


class Credential(msgspec.Struct, frozen=True, kw_only=True):
    """A token whose signature is good."""

    principal: Principal
    id: str
    # The token that it was made from.
    parent_id: str | None
    parent_expires_at: float | None = None
    issued_at: float
    expires_at: float

    def unexpired(self) -> "Credential":
        if self.expires_at <= time.time():
            raise Unauthenticated(_EXPIRED)
        return self

    def check_not_revoked(self, revocations: Mapping[tuple[str, str], float]) -> None:
        if revocations and (
            ("jti", self.id) in revocations
            or ("jti", self.parent_id or "") in revocations
            or any(
                revocations.get(("sub", name), -1) >= self.issued_at
                for name in (self.principal.sub, *self.principal.aliases)
            )
        ):
            raise Unauthenticated("The token has been revoked")


class Tokens:
    """Signs with the newest key, and accepts any. What has one `purpose` serves no other."""

    def __init__(self, secret_keys: Sequence[str], purpose: str = "tokens") -> None:
        self._keys = [derive_key(key, purpose) for key in secret_keys]
        # An agent sends one token thousands of times, and its signature stays as good.
        self._verified = lru_cache(2000)(self._read)

    def issue(
        self, principal: Principal, ttl_seconds: float, *, parent: Credential | None = None
    ) -> str:
        now = time.time()
        claims = msgspec.json.decode(msgspec.json.encode(principal, order="deterministic")) | {
            "project": principal.project,
            "aud": _AUDIENCE,
            "jti": secrets.token_urlsafe(16),
            # With its fraction, so that a token issued just after a revocation is good.
            "iat": now,
            "exp": int(now + ttl_seconds),
        }
        if parent is not None:
            ends_at = int(parent.expires_at)
            claims |= {"parent": parent.id, "parent_exp": ends_at}
            claims["exp"] = min(claims["exp"], ends_at)
        return jwt.encode(claims, self._keys[0], algorithm=_ALGORITHM)

    def verify(self, token: str) -> Credential:
        return self._verified(token).unexpired()

    def _read(self, token: str) -> Credential:
        claims = self._claims(token)
        fields = {
            "principal": claims,
            "id": claims["jti"],
            "parent_id": claims.get("parent"),
            "parent_expires_at": claims.get("parent_exp"),
            "issued_at": claims["iat"],
            "expires_at": claims["exp"],
        }
        try:
            return msgspec.convert(fields, Credential)
        except (msgspec.ValidationError, Refused) as error:
            raise Unauthenticated(f"The token's claims are not valid: {error}") from None

    def _claims(self, token: str) -> dict[str, Any]:
        for key in self._keys:
            try:
                return jwt.decode(
                    token,
                    key,
                    algorithms=[_ALGORITHM],
                    audience=_AUDIENCE,
                    # The issuer's clock may be a little ahead of this replica's.
                    options={"require": ["exp", "iat", "jti", "sub"], "verify_iat": False},
                )
            except jwt.InvalidSignatureError:
                continue
            except jwt.ExpiredSignatureError:
                raise Unauthenticated(_EXPIRED) from None
            except jwt.InvalidTokenError:
                raise Unauthenticated("The token is not one of this gateway's") from None
        raise Unauthenticated("The token was signed with a key that this gateway does not have")


@lru_cache(maxsize=64)
def is_ours(header: str) -> bool:
    """By a JWT's first part. This only picks who verifies it, and each has its own algorithms."""
    try:
        return bool(jwt.get_unverified_header(f"{header}..").get("alg") == _ALGORITHM)
    except jwt.InvalidTokenError:
        return True


def unverified_claims(token: str) -> dict[str, Any]:
    """For a client. A provider's token has none of ours, since the rules pick them."""
    try:
        claims = jwt.decode(token, options={"verify_signature": False})
    except jwt.InvalidTokenError:
        return {}
    return claims if is_ours(token.partition(".")[0]) else {}
