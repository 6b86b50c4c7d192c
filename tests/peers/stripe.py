"""localstripe, an outside imitation of Stripe, and the tools that refund its charges.

async with localstripe() as stripe:
    await project.post("/v1/manifests", project.admin, manifest(stripe.url))
    charge = await stripe.charge(2000, "usd")
    ...
    assert await stripe.refunded(charge) == [2000]

It ignores idempotency keys and lets refunds exceed their charge, so it pays whatever reaches it.
"""

import asyncio
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import pytest
import yaml

from tests.peers import programs
from tests.support.gateway import eventually, free_port, is_listening

installed = pytest.mark.skipif(
    not (programs.PEERS / "venv/bin/localstripe").exists(),
    reason="needs localstripe from .ci/install-peers",
)

_SERVER = Path(__file__).with_name("localstripe_server.py")
_HEADERS = {"Authorization": "Bearer sk_test_12345"}
_CARD = {"number": "4242424242424242", "exp_month": 12, "exp_year": 2099, "cvc": "123"}
_MANIFEST = """
tools:
  - name: get_charge
    tier: read_only
    upstream: {method: GET, url: "https://pay.example.com/v1/charges/{id}"}

  - name: list_refunds
    tier: read_only
    upstream: {method: GET, url: "https://pay.example.com/v1/refunds"}

  - name: refund
    tier: financial
    upstream: {url: "https://pay.example.com/v1/refunds", body: form}
    lookups:
      charge: {tool: get_charge, arguments: {id: args.charge}}
    labels:
      charge: lookups.charge.id
      customer: lookups.charge.customer
    spend:
      amount: "has(args.amount) ? args.amount : lookups.charge.amount"
      currency: lookups.charge.currency
      minor_units: true
      approve_above: {USD: 100, JPY: 15000}
    limits:
      one_per_charge: {per: [charge], max_calls: 1, then: hold}
      customer_day:
        when: lookups.charge.customer != null
        per: [customer]
        seconds: 86400
        max_amount: {USD: 500, JPY: 75000}
        then: hold
    approvers: {group: finance}
    rules:
      large: {when: "money.currency == 'USD' && money.amount > 1000", then: hold, approvers: {group: finance, count: 2}}
    set: {/metadata/call: call.id}
    verify:
      tool: list_refunds
      arguments: {charge: args.charge}
      found: result.data.filter(r, has(r.metadata) && r.metadata != null && has(r.metadata.call) && r.metadata.call == call.id)
      absent: "!result.has_more"
      absent_after_seconds: 60
"""  # noqa: E501


def manifest(url):
    """A fresh copy, to change at will. It has `get_charge`, `list_refunds`, then `refund`."""
    document = yaml.safe_load(_MANIFEST.replace("https://pay.example.com", url))
    for tool in document["tools"]:
        tool["upstream"]["headers"] = dict(_HEADERS)
    return document


class Stripe:
    """Asks localstripe directly. Amounts are in the currency's minor unit."""

    def __init__(self, url, session):
        self.url, self._session = url, session

    async def customer(self):
        """The id of a new customer, who has a card."""
        token = await self._ask("POST", "tokens", json={"card": _CARD})
        return (await self._ask("POST", "customers", json={"source": token["id"]}))["id"]

    async def charge(self, amount, currency="usd", customer=None):
        """The id of a new charge, to a new customer unless one is given."""
        customer = customer or await self.customer()
        charge = {"amount": amount, "currency": currency, "customer": customer}
        return (await self._ask("POST", "charges", json=charge))["id"]

    async def refunds(self, charge=None):
        """All of that charge's, or of every charge's."""
        query = {"limit": 10_000} | ({"charge": charge} if charge else {})
        page = await self._ask("GET", "refunds", params=query)
        assert not page["has_more"]
        return page["data"]

    async def refunded(self, *charges):
        """The amount of each refund of these charges, smallest first."""
        return sorted(each["amount"] for each in await self.refunds() if each["charge"] in charges)

    async def _ask(self, method, path, **options):
        async with self._session.request(method, f"{self.url}/v1/{path}", **options) as response:
            assert response.ok, await response.text()
            return await response.json()


@asynccontextmanager
async def localstripe():
    port = free_port()
    with tempfile.TemporaryDirectory() as home, (Path(home) / "log").open("w") as log:
        process = subprocess.Popen(
            # Isolated, or the modules beside the script could be imported in place of its own.
            [programs.PYTHON, "-I", _SERVER, str(port)],
            cwd=home,
            env=programs.ENVIRONMENT | {"HOME": home, "TMPDIR": home},
            stdout=log,
            stderr=log,
        )

        async def is_ready():
            assert process.poll() is None, Path(log.name).read_text()
            return await is_listening(port)

        try:
            await eventually(is_ready, 90)
            async with aiohttp.ClientSession(headers=_HEADERS) as session:
                yield Stripe(f"http://127.0.0.1:{port}", session)
        finally:
            process.terminate()
            await asyncio.to_thread(process.wait, 60)
