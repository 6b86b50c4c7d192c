"""Those whose tokens the gateway takes, and how their subjects are kept apart."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from policies.access.claims import LOGIN, ClaimRule, principal_of
from policies.access.principals import Principal
from policies.values.errors import Refused, Unauthenticated

_OF_A_CLIENT = {"scope", "scp", "client_id", "cid", "azp", "appid"}
_Url = Annotated[str, Meta(pattern=r"^https?://[!-~]+\Z")]


class Issuer(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Its subjects are known as `name:subject`. Only the main issuer's is empty.
    name: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9_-]{0,31}\Z")]
    issuer: _Url
    audiences: Annotated[list[str], Meta(min_length=1)]
    rules: Annotated[list[ClaimRule], Meta(min_length=1)]
    subject_claim: str = "sub"
    # For fetching its keys: where they are if discovery does not say, a bearer token, and roots.
    jwks_url: _Url | None = None
    token_file: str | None = None
    ca_file: str | None = None

    def bearer_of(self, claims: dict[str, Any], others: Sequence["Issuer"]) -> Principal:
        bearer = principal_of(claims, self.rules, self.subject_claim)
        if not self.name:
            if bearer.sub.casefold().startswith(tuple(f"{other.name}:" for other in others)):
                raise Unauthenticated("The token's subject is spelt like another issuer's")
            return bearer
        # An address is one person's at any issuer, who must not approve their own call.
        addresses = sorted(name for name in (bearer.sub, *bearer.aliases) if "@" in name)
        try:
            return replace(bearer, sub=f"{self.name}:{bearer.sub}", aliases=tuple(addresses))
        except Refused as error:
            raise Unauthenticated(str(error)) from None


def is_id_token(claims: dict[str, Any], client_id: str | None) -> bool:
    """One says who signed in to a page, and grants nothing. Entra gives both the same audience."""
    audience = claims.get("aud")
    is_for_console = client_id in (audience if isinstance(audience, list) else [audience])
    has_marks = "nonce" in claims or "at_hash" in claims or claims.get("token_use") == "id"
    has_scopes = "scp" in claims or "scope" in claims
    return claims.get("typ") == "ID" or (is_for_console and has_marks and not has_scopes)


def claims_of_sign_in(id_token: dict[str, Any], *others: dict[str, Any]) -> dict[str, Any]:
    """The ID token's claims, and what userinfo or the access token adds about the same person."""
    claims = id_token
    for other in others:
        # Okta's access token has the login as `sub`, and the ID token's `sub` as `uid`.
        if id_token.get("sub", object()) in (other.get("sub"), other.get("uid")):
            # Less what describes a client, or a person would match the rules meant for agents.
            added = {name: other[name] for name in other.keys() - _OF_A_CLIENT}
            claims = added | claims
            if other.get("sub") != id_token["sub"]:
                claims[LOGIN] = other.get("sub")
    return claims
