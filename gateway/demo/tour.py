"""The demo from start to end: sample tools, the scripted agent, then things to try."""

import asyncio
import shlex
import sys
from pathlib import Path

import aiohttp
import click

from gateway.auth.tokens import Tokens
from gateway.console.links import one_time_link
from gateway.demo.agent import ScriptedAgent
from gateway.demo.shop import open_shop
from gateway.services import open_registry
from gateway.settings import load_settings
from policies.access.principals import Principal, Role
from policies.config.tiers import Tier
from tool_registry.editing.manifests import apply_manifest
from tool_registry.manifest_file import read_manifest

_DAY = 86400
_TO_TRY = """\
export URL={url}
export SHOP={shop}
export AGENT={agent}
export ADMIN={admin}
export APPROVER={approver}
export PATH={bin}:"$PATH"

# Register a tool of your own. Any HTTP URL will do. This one is in the pretend shop.
curl -X PUT $URL/v1/tools/pay -H "Authorization: Bearer $ADMIN" -d '{{"tier": "financial",
  "upstream": {{"url": "{shop}/pay"}}, "spend": {{"amount": "/amount", "approve_above": 100}}}}'
echo

pay() {{
  curl $URL/v1/tools/pay/calls -H "Authorization: Bearer $AGENT" \\
    -d '{{"arguments": {{"amount": '$1'}}}}'; echo
}}

# Pay twice. The second answer is a duplicate, and the shop has one payment.
pay 20; pay 20; curl {shop}/effects; echo

# Pay more than 100, and see it held.
pay 500; tiergate escalations list
"""


async def give_tour(url: str) -> None:
    """Runs until it is cancelled."""
    settings = load_settings()
    tokens = Tokens(settings.secret_keys)

    def token(sub: str, role: Role) -> str:
        tiers = frozenset(Tier) if role is Role.AGENT else None
        return tokens.issue(Principal(sub=sub, roles=frozenset({role}), tiers=tiers), _DAY)

    async with open_shop() as shop, open_registry(settings) as (_, registry):
        samples = read_manifest(Path(__file__).with_name("tools.yaml"), {"SHOP": shop.url})
        try:
            async with registry.editing("default", "demo") as edit:
                await apply_manifest(edit, samples)
            headers = {"Authorization": f"Bearer {token('demo-agent', Role.AGENT)}"}
            async with aiohttp.ClientSession(url, headers=headers) as session:
                await ScriptedAgent(session, shop).play()
            click.secho("\nYour turn. Paste this into another terminal:\n", bold=True)
            click.echo(
                _TO_TRY.format(
                    url=url,
                    shop=shop.url,
                    bin=shlex.quote(str(Path(sys.executable).parent)),
                    agent=token("your-agent", Role.AGENT),
                    admin=token("you", Role.ADMIN),
                    approver=token("you", Role.APPROVER),
                )
            )
            click.echo("Then approve it with `tiergate escalations approve ID`.")
            you = Principal(sub="you", roles=frozenset({Role.APPROVER, Role.ADMIN}))
            click.secho("\nOr decide in the console. This link signs you in, once:\n", bold=True)
            click.echo(f"{one_time_link(settings, url, you)}\n")
            click.echo(f"The API's reference is at {url}/docs. Ctrl-C stops the demo.")
            await asyncio.Future()
        finally:
            # The shop goes with the demo, so its tools must not stay on in `tiergate serve`.
            async with registry.editing("default", "demo") as edit:
                await apply_manifest(edit, {"name": samples["name"]}, prune=True)
