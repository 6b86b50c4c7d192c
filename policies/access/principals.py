"""Who may do what, inside one project."""

from enum import StrEnum
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from policies.config.tiers import HIGH_STAKES, Tier
from policies.config.tools import Tool
from policies.values.errors import Conflict, Forbidden, Invalid
from policies.values.names import (
    IMPLICIT_PREFIX,
    check_label,
    check_run_id,
    check_simple_name,
    quoted,
)

DEFAULT_TIERS = frozenset(Tier) - HIGH_STAKES


class Role(StrEnum):
    AGENT = "agent"
    HOST = "host"
    APPROVER = "approver"
    ADMIN = "admin"
    # A person whom agents act for, and who signs in only to connect their own accounts.
    USER = "user"


# Those who read escalations, and may let a looping run go on.
REVIEWERS = (Role.APPROVER, Role.ADMIN)
OVERSEERS = (Role.HOST, *REVIEWERS)
# Those who may sign in to the console.
PEOPLE = (*OVERSEERS, Role.USER)


class Principal(Struct, frozen=True, kw_only=True, omit_defaults=True):
    sub: str
    roles: frozenset[Role]
    project: str = "default"
    tiers: frozenset[Tier] | None = None
    tools: tuple[str, ...] | None = None
    profile: str | None = None
    run: str | None = None
    on_behalf_of: str | None = None
    groups: tuple[str, ...] = ()
    # Other names that an identity provider has for the same person.
    aliases: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_label(self.sub, "The subject")
        check_simple_name(self.project, "The project")
        if self.profile is not None:
            check_simple_name(self.profile, "The profile")
        if self.run is not None:
            check_run_id(self.run)
            if self.roles != {Role.AGENT}:
                raise Invalid("Only a token whose one role is `agent` can be bound to a run")
        if self.on_behalf_of is not None:
            check_label(self.on_behalf_of, "on_behalf_of")
        for group in self.groups:
            check_label(group, "A group")

    @property
    def allowed_tiers(self) -> frozenset[Tier]:
        return DEFAULT_TIERS if self.tiers is None else self.tiers

    @property
    def oversees(self) -> bool:
        """Whether it may read every run and call of the project."""
        return not self.roles.isdisjoint(OVERSEERS)

    @property
    def reviews(self) -> bool:
        return not self.roles.isdisjoint(REVIEWERS)

    @property
    def confined_to(self) -> str | None:
        """The one agent whose calls it may list, or None for all."""
        return None if self.oversees else self.sub

    def require(self, *roles: Role) -> None:
        if self.roles.isdisjoint(roles):
            held = ", ".join(sorted(self.roles)) or "none"
            raise Forbidden(f"This needs the role {' or '.join(roles)}; the token has: {held}")

    def unconfined(self) -> "Principal":
        """For what the gateway does in its name."""
        return replace(self, tiers=frozenset(Tier), tools=None, profile=None)

    def may_use(self, tool: Tool) -> bool:
        allowed = self.allowed_tiers
        in_reach = tool.tier in allowed or not tool.tiers.isdisjoint(allowed)
        return in_reach and self._matches(tool.name)

    def sees_tool(self, tool: Tool) -> bool:
        calls_tools = Role.AGENT in self.roles or Role.HOST in self.roles
        return Role.ADMIN in self.roles or (calls_tools and self.may_use(tool))

    @property
    def names(self) -> tuple[str, ...]:
        """All that it goes by or acts for. Two tokens that share one are one person's."""
        given = (self.sub, self.on_behalf_of, *self.aliases)
        return tuple(sorted({name.casefold() for name in given if name}))

    def is_party_to(self, *subjects: str | None) -> bool:
        """Nobody rules on what they did, or what was done for them, under any name."""
        return any(subject.casefold() in self.names for subject in subjects if subject)

    def require_being(self, person: str, project: str) -> None:
        """By its subject alone: at some providers people choose their other names themselves."""
        if (self.sub, self.project) != (person, project):
            raise Forbidden(
                f"This link is for {quoted(person)} in the project {quoted(project)}, and you are "
                f"signed in as {quoted(self.sub)} in {quoted(self.project)}"
            )

    def may_rule_on(self, tier: Tier | None, tool: str) -> bool:
        """A token that also calls tools has its `tiers` and `tools` for that."""
        if not self.roles.isdisjoint((Role.AGENT, Role.HOST)):
            return True
        return (self.tiers is None or tier in self.tiers) and self._matches(tool)

    def delegate(
        self,
        run_id: str,
        *,
        tiers: frozenset[Tier] | None,
        tools: tuple[str, ...] | None,
        on_behalf_of: str | None,
    ) -> "Principal":
        """An agent bound to one run, with at most this host's reach."""
        if run_id.startswith(IMPLICIT_PREFIX):
            raise Conflict("An implicit run is its agent's alone; open a run to bind a token to")
        if extra := (tiers or frozenset()) - self.allowed_tiers:
            raise Forbidden(f"The host's own token lacks the tier {', '.join(sorted(extra))}")
        for pattern in tools or ():
            if not self._covers(pattern):
                raise Forbidden(f"The host's own token does not cover the tools {pattern!r}")
        if self.on_behalf_of is not None and on_behalf_of not in (None, self.on_behalf_of):
            raise Forbidden(f"The host's own token acts for {self.on_behalf_of}")
        return Principal(
            sub=self.sub,
            roles=frozenset({Role.AGENT}),
            project=self.project,
            tiers=self.tiers if tiers is None else tiers,
            tools=self.tools if tools is None else tools,
            profile=self.profile,
            run=run_id,
            on_behalf_of=on_behalf_of or self.on_behalf_of,
            groups=self.groups,
            aliases=self.aliases,
        )

    def _matches(self, name: str) -> bool:
        return self.tools is None or any(fnmatchcase(name, glob) for glob in self.tools)

    def _covers(self, pattern: str) -> bool:
        if self.tools is None or pattern in self.tools:
            return True
        if not set(pattern) & set("*?["):
            return self._matches(pattern)
        # Between globs of letters and `*` alone, matching one's text means matching all it does.
        simple = [glob for glob in self.tools if not set(glob) & set("?[")]
        return "[" not in pattern and any(fnmatchcase(pattern, glob) for glob in simple)
