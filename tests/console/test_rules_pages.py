"""The console shows rules, labels, lookups and money as people read them."""

import pytest

from tests.support.upstream import reply

LIMIT = {"per": ["customer"], "seconds": 86400, "max_amount": {"USD": 5000, "JPY": 750000}}


@pytest.fixture
async def held(project, upstream):
    """A refund in yen that waits, after one in dollars that was paid and then repeated."""
    upstream.script("/get_charge", reply(json={"customer": "<b>Ann</b>"}))
    await project.tool("get_charge", "read_only")
    await project.tool(
        "refund",
        "financial",
        lookups={"charge": {"tool": "get_charge"}},
        labels={"customer": "lookups.charge.customer"},
        spend={"amount": "/amount", "currency": "/currency", "minor_units": True},
        rules={
            "large": {"when": "money.amount > 2000", "then": "hold"},
            "trial": {"when": "money.amount < 0", "tier": "admin", "mode": "shadow"},
        },
        limits={"daily": LIMIT, "ever": {"max_calls": 9}},
    )
    await project.policy(limits={"everyone": LIMIT | {"when": "tool.tier == 'financial'"}})
    for _ in range(2):
        await project.call("refund", {"amount": 150000, "currency": "usd"})
    return await project.call("refund", {"amount": 120000, "currency": "jpy"})


async def test_each_page_has_what_its_reader_needs(project, visit, held):
    admin = await visit(project.admin)
    wanted = {
        "/": ["¥120,000", "large"],
        f"/escalations/{held['escalation_id']}": ["¥120,000", "$1,500.00", "<b>Ann</b>", "large"],
        f"/calls/{held['call_id']}": ["Looked up: charge", "<b>Ann</b>"],
        "/runs/run-1": ["¥120,000", "$1,500.00"],
        "/overview": ["$1,500.00"],
        "/tools/refund": ["money.amount > 2000", "$5,000.00, ¥750,000", "9 calls", "everyone"],
        "/tools": ["refund"],
        "/policy": ["everyone", "$5,000.00, ¥750,000"],
    }

    for path, texts in wanted.items():
        page = await admin.get(path)
        assert (path, page.code) == (path, 200)
        assert [text for text in texts if text not in page.text] == [], path
        assert "<b>Ann" not in page.html


async def test_a_host_is_shown_nothing_that_was_looked_up(project, upstream, visit):
    upstream.script("/get_charge", reply(json={"customer": "cus_private", "total": 987}))
    await project.tool("get_charge", "read_only")
    await project.tool(
        "refund",
        "financial",
        lookups={"charge": {"tool": "get_charge"}},
        labels={"customer": "lookups.charge.customer"},
        spend={"amount": "lookups.charge.total", "currency": "USD"},
    )
    await project.open_run()
    paid, host = await project.call("refund"), await visit(project.host)

    for path in ("/", "/runs", "/runs/run-1", "/runs/run-1/export", f"/calls/{paid['call_id']}"):
        page = await host.get(path)
        assert page.code == 200
        assert [each for each in ("cus_private", "$987") if each in page.text] == [], path
