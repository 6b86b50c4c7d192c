"""Reading and patching policy."""

from litestar import get, patch
from msgspec import Struct
from msgspec.structs import asdict, replace

from gateway.api.guards import Visiting, allow
from gateway.api.requests import AnyRequest, read_json
from policies.access.principals import Role
from policies.config.policy import Policy
from tool_registry.catalog import Catalog
from tool_registry.editing import policy_edits


class PolicyView(Policy, frozen=True, kw_only=True):
    version: int
    # Only in the answer to a patch.
    warnings: list[str] = []


class PolicyPatch(Struct):
    """Any part of a policy, as a JSON merge patch. A null puts a key back to its default."""


@get("/v1/policy", guards=allow(Role.ADMIN))
async def get_policy(visit: Visiting) -> PolicyView:
    """The policy in force, defaults included."""
    return _view(visit.catalog)


@patch("/v1/policy", guards=allow(Role.ADMIN), body=PolicyPatch)
async def patch_policy(request: AnyRequest, visit: Visiting) -> PolicyView:
    """Change policy with a JSON merge patch. A null puts a key back to its default."""
    changes = await read_json(request)
    async with visit.editing() as edit:
        await policy_edits.patch_policy(edit, changes)
    catalog = await visit.services.registry.current(visit.caller.project)
    return replace(_view(catalog), warnings=list(edit.warnings))


def _view(catalog: Catalog) -> PolicyView:
    return PolicyView(version=catalog.policy_version, **asdict(catalog.policy))


routes = [get_policy, patch_policy]
