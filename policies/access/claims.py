"""From the claims of an identity provider's token to what its bearer may do here."""

from typing import Any

from msgspec import Struct

from policies.access.principals import Principal, Role
from policies.config.tiers import parse_tier
from policies.values.errors import Forbidden, Invalid, Refused, Unauthenticated
from policies.values.json_values import MISSING, resolve_pointer
from policies.values.names import check_label, check_simple_name

Wanted = str | bool | int
# OAuth puts several scopes in one string.
_SPACED = ("scope", "scp")
# Where a sign-in keeps the `sub` of its access token.
LOGIN = "access_token_sub"
# Okta's `sub` is an id in one kind of token and a login in another, which has the id as `uid`.
# Entra's differs by application, and its `oid` does not.
_NAMES = ("sub", "uid", "oid", "email", "preferred_username", "upn", LOGIN)


class ClaimRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # Every claim must have its value, or one of its values. A name with a leading / is a pointer.
    when: dict[str, Wanted | list[Wanted]]
    roles: frozenset[Role]
    project: str = "default"
    tiers: list[str] | None = None
    tools: tuple[str, ...] | None = None
    profile: str | None = None
    groups: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.when or not self.roles:
            raise ValueError("a rule needs at least one claim under `when`, and one role")
        try:
            check_simple_name(self.project, "The project")
            for tier in self.tiers or ():
                parse_tier(tier)
            for group in self.groups:
                check_label(group, "A group")
        except Invalid as error:
            raise ValueError(str(error)) from None

    def matches(self, claims: dict[str, Any]) -> bool:
        return all(_has(claims, name, wanted) for name, wanted in self.when.items())


def principal_of(claims: dict[str, Any], rules: list[ClaimRule], subject_claim: str) -> Principal:
    """The first rule that matches picks the project. Roles and groups add up; reach does not."""
    subject = _claim(claims, subject_claim)
    if not isinstance(subject, str):
        raise Unauthenticated(f"The token has no `{subject_claim}` claim to know its bearer by")
    matching = [rule for rule in rules if rule.matches(claims)]
    if not matching:
        raise Forbidden("None of this gateway's access rules matches you; ask its operator")
    matching = [rule for rule in matching if rule.project == matching[0].project]
    calling = [rule for rule in matching if rule.roles & {Role.AGENT, Role.HOST}]
    reach = (calling or [rule for rule in matching if Role.APPROVER in rule.roles] or matching)[0]
    names = (_claim(claims, name) for name in _NAMES)
    try:
        return Principal(
            sub=subject,
            roles=frozenset().union(*(rule.roles for rule in matching)),
            project=reach.project,
            tiers=None if reach.tiers is None else frozenset(map(parse_tier, reach.tiers)),
            tools=reach.tools,
            profile=reach.profile,
            groups=tuple(sorted({group for rule in matching for group in rule.groups})),
            aliases=tuple(sorted({n[:255] for n in names if isinstance(n, str)} - {subject, ""})),
        )
    except Refused as error:
        raise Unauthenticated(str(error)) from None


def agent_scopes(rules: list[ClaimRule]) -> list[str]:
    """What an MCP client should ask its provider for, in order to match a rule."""
    wanted = (r.when.get(name, []) for r in rules if Role.AGENT in r.roles for name in _SPACED)
    return sorted({str(scope) for choices in wanted for scope in _listed(choices)})


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _claim(claims: dict[str, Any], name: str) -> Any:
    # Many providers let a user type in any address.
    if name in ("email", "/email") and claims.get("email_verified") in (False, "false"):
        return MISSING
    return resolve_pointer(claims, name) if name.startswith("/") else claims.get(name, MISSING)


def _has(claims: dict[str, Any], name: str, wanted: Wanted | list[Wanted]) -> bool:
    value = _claim(claims, name)
    if name in _SPACED and isinstance(value, str):
        value = value.split()
    return any(
        held == choice and type(held) is type(choice)
        for held in _listed(value)
        for choice in _listed(wanted)
    )
