"""A scripted agent that makes the mistakes of real ones. All that it prints, it was answered."""

import json
import secrets
import textwrap
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import aiohttp
import click

from gateway.demo.shop import Shop

_COLOURS = {"ok": "green", "duplicate": "cyan", "pending_approval": "yellow"}
_MOST_REPEATS = 20


@dataclass
class ScriptedAgent:
    session: aiohttp.ClientSession
    shop: Shop
    # Makes each demo's runs and charges its own, since the ledger remembers earlier ones.
    tag: str = field(default_factory=lambda: secrets.token_hex(3))
    run_id: str = ""

    async def play(self) -> None:
        await self._failures()
        await self._timeout()
        await self._money()
        await self._meanings()
        await self._loops()

    async def _failures(self) -> None:
        self._scene("errors", "Every failure says what to do next")
        await self._call("demo_find_customer", id=7)
        await self._call("demo_find_customer", id=4821)
        await self._call("demo_update_ticket", id=12, state="finished")

    async def _timeout(self) -> None:
        self._scene("timeout", "A payment that timed out is not sent again")
        for _ in range(2):
            await self._call("demo_refund", charge=f"ch_{self.tag}_slow", amount=35)
        self._show_payments(f"ch_{self.tag}_slow")

    async def _money(self) -> None:
        self._scene("approval", "A large payment waits for a person, and a larger one is refused")
        await self._call("demo_refund", charge=f"ch_{self.tag}_large", amount=250)
        await self._call("demo_refund", charge=f"ch_{self.tag}_huge", amount=5000)

    async def _meanings(self) -> None:
        self._scene("reworded", "A reworded refund is not paid again without a person")
        charge = f"ch_{self.tag}_torn"
        for reason in ("The parcel was torn", "It arrived damaged"):
            await self._call("demo_refund", charge=charge, amount=20, reason=reason)
        self._show_payments(charge)

        self._scene("rule", "A rule on an argument holds mail that leaves the company")
        for to in ("sales@example.com", '"sales@example.com" <sales@example.net>'):
            await self._call("demo_send_email", to=to, text=f"The prices of {self.tag}")

    async def _loops(self) -> None:
        self._scene("poll", "A poll is left alone")
        await self._insist("demo_build_report", name=f"sales-{self.tag}")

        self._scene("loop", "A read loop is warned, and then stopped")
        await self._insist("demo_find_customer", id=7)
        self._show_why()

        self._scene("payments", "A payment loop is held for a person")
        await self._insist("demo_refund", charge=f"ch_{self.tag}_again", amount=15)
        self._show_payments(f"ch_{self.tag}_again")
        self._show_why()

    def _scene(self, name: str, title: str) -> None:
        self.run_id = f"demo-{name}-{self.tag}"
        click.secho(f"\n{title}", bold=True)

    def _show_payments(self, charge: str) -> None:
        paid = sum(effect["arguments"].get("charge") == charge for effect in self.shop.effects)
        click.echo(f"  Payments that reached the shop: {paid}")

    def _show_why(self) -> None:
        click.echo(f"  To see why it stopped: tiergate runs show {self.run_id}")

    async def _call(self, tool: str, **arguments: Any) -> None:
        _show(tool, arguments, await self._send(tool, arguments))

    async def _insist(self, tool: str, **arguments: Any) -> None:
        """Send one call until it is done or told to stop. Like answers in a row share a line."""
        answers = []
        for _ in range(_MOST_REPEATS):
            answers.append(last := await self._send(tool, arguments))
            if last["terminate"] or (last["result"] or {}).get("status") == "done":
                break
        for _, alike in groupby(answers, lambda answer: (answer["status"], answer["next_action"])):
            *others, last = alike
            _show(tool, arguments, last, f" ({len(others) + 1} times)" if others else "")

    async def _send(self, tool: str, arguments: dict[str, Any]) -> Any:
        body = {"arguments": arguments, "run_id": self.run_id}
        async with self.session.post(f"/v1/tools/{tool}/calls", json=body) as response:
            return await response.json()


def _show(tool: str, arguments: dict[str, Any], envelope: Any, times: str = "") -> None:
    status = click.style(envelope["status"], fg=_COLOURS.get(envelope["status"], "red"))
    click.echo(f"  {tool} {json.dumps(arguments)} -> {status}{times}")
    if envelope["next_action"]:
        told = f"{envelope['message']} {envelope['next_action']}"
        click.secho(textwrap.indent(textwrap.fill(told, 92), " " * 6), dim=True)
