"""Whether a token with a good signature still counts, and has the role."""

from gateway.auth.tokens import Credential
from policies.access.principals import Role
from tool_registry.catalog import Catalog
from tool_registry.registry import Registry


async def authorize(registry: Registry, credential: Credential, *roles: Role) -> Catalog:
    catalog = await registry.current(credential.principal.project)
    credential.check_not_revoked(catalog.revocations)
    credential.principal.require(*roles)
    return catalog
