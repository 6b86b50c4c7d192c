"""Links that sign one person in, once."""

from gateway.auth.tokens import Tokens
from gateway.services import Services
from gateway.settings import Settings
from policies.access.principals import Principal
from policies.values.errors import Unauthenticated
from tool_registry.editing import stops
from tool_registry.tables import RevocationRow

_LINK_SECONDS = 3600
_SPENT = "This link has expired or has been used. Sign in with a token instead"


def one_time_link(settings: Settings, url: str, person: Principal) -> str:
    return f"{url}/console/sign-in/link?code={_signer(settings).issue(person, _LINK_SECONDS)}"


async def redeem(services: Services, code: str) -> Principal:
    try:
        link = _signer(services.settings).verify(code)
        person = link.principal
        link.check_not_revoked((await services.registry.current(person.project)).revocations)
    except Unauthenticated:
        raise Unauthenticated(_SPENT) from None
    async with services.registry.stopping(person.project, person.sub) as edit:
        # This takes a lock, so of two uses at once the second sees the first.
        await edit.move_revision()
        if await edit.session.get(RevocationRow, (person.project, "jti", link.id)):
            raise Unauthenticated(_SPENT)
        reason = "Signed in with a one-time link"
        await stops.revoke(edit, "jti", link.id, reason, expires_at=link.expires_at)
    return person


def _signer(settings: Settings) -> Tokens:
    """Keys of their own: a link is no token, and no token can be traded in for a longer life."""
    return Tokens(settings.secret_keys, "sign-in links")
