"""A scripted agent that makes the mistakes of real ones. All that it prints, it was answered."""

import json
import secrets
import textwrap
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import click

from gateway.demo.shop import Shop

_COLOURS = {"ok": "green", "duplicate": "cyan", "pending_approval": "yellow"}


@dataclass
class ScriptedAgent:
    session: aiohttp.ClientSession
    shop: Shop
    # Makes each demo's runs and charges its own, since the ledger remembers earlier ones.
    tag: str = field(default_factory=lambda: secrets.token_hex(3))
    run_id: str = ""

    async def play(self) -> None:
        await self._failures()
        await self._repeats()
        await self._money()

    async def _failures(self) -> None:
        self._scene("errors", "Every failure says what to do next")
        await self._call("demo_find_customer", id=7)
        await self._call("demo_find_customer", id=4821)
        await self._call("demo_update_ticket", id=12, state="finished")

    async def _repeats(self) -> None:
        self._scene("repeats", "A repeated payment is answered, and not paid again")
        for _ in range(2):
            await self._call("demo_refund", charge=f"ch_{self.tag}", amount=20)
        self._show_payments(f"ch_{self.tag}")

        self._scene("timeout", "A payment that timed out is not sent again")
        for _ in range(2):
            await self._call("demo_refund", charge=f"ch_{self.tag}_slow", amount=35)
        self._show_payments(f"ch_{self.tag}_slow")

    async def _money(self) -> None:
        self._scene("approval", "A large payment waits for a person, and a larger one is refused")
        await self._call("demo_refund", charge=f"ch_{self.tag}_large", amount=250)
        await self._call("demo_refund", charge=f"ch_{self.tag}_huge", amount=5000)

    def _scene(self, name: str, title: str) -> None:
        self.run_id = f"demo-{name}-{self.tag}"
        click.secho(f"\n{title}", bold=True)

    def _show_payments(self, charge: str) -> None:
        paid = sum(effect["arguments"].get("charge") == charge for effect in self.shop.effects)
        click.echo(f"  Payments that reached the shop: {paid}")

    async def _call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        body = {"arguments": arguments, "run_id": self.run_id}
        async with self.session.post(f"/v1/tools/{tool}/calls", json=body) as response:
            envelope: dict[str, Any] = await response.json()
        status = click.style(envelope["status"], fg=_COLOURS.get(envelope["status"], "red"))
        click.echo(f"  {tool} {json.dumps(arguments)} -> {status}")
        if envelope["next_action"]:
            told = f"{envelope['message']} {envelope['next_action']}"
            click.secho(textwrap.indent(textwrap.fill(told, 92), " " * 6), dim=True)
        return envelope
