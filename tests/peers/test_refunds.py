"""A finance team's refund tool in front of localstripe, where what was paid is counted."""

import asyncio
from collections import Counter

import pytest

from tests.peers import programs
from tests.peers.stripe import installed, localstripe, manifest

pytestmark = [programs.installed, installed]

RACERS, AGENTS = 100, 5
ROOMY = {"financial": {"max_calls_per_run": 1000, "max_calls_per_minute": 1000}}
# In cents. Each is under the threshold for approval, and together they are under the day's cap.
DIFFERING = range(101, 101 + RACERS)


@pytest.fixture(scope="module")
async def stripe():
    async with localstripe() as stripe:
        yield stripe


@pytest.fixture(autouse=True)
async def tools(project, stripe):
    await apply(project, manifest(stripe.url))


@pytest.fixture
def finance(project):
    return project.token("fran", "approver", groups=("finance",))


async def apply(project, document):
    applied = await project.post("/v1/manifests", project.admin, document)
    assert applied.code == 200, applied


async def remove_limit(project, stripe, name):
    document = manifest(stripe.url)
    del document["tools"][-1]["limits"][name]
    await apply(project, document)


async def race(project, replicas, refunds):
    """All at once, with every agent sending to both replicas."""
    await project.policy(tiers=ROOMY)
    agents = [project.token(f"agent-{n}", "agent", tiers=["financial"]) for n in range(AGENTS)]
    return await asyncio.gather(
        *(
            project.call(
                "refund",
                {"charge": charge, "amount": amount},
                token=agents[n % AGENTS],
                run=f"run-{n % AGENTS}",
                via=replicas[n % 2],
            )
            for n, (charge, amount) in enumerate(refunds)
        )
    )


async def charges_of_one_customer(stripe, amount, currency):
    customer = await stripe.customer()
    return [await stripe.charge(amount, currency, customer) for _ in range(RACERS)]


def verdicts(answers):
    return Counter((answer["status"], *answer["rules"]) for answer in answers)


async def test_a_refund_carries_the_id_of_its_call_whatever_the_model_puts_there(project, stripe):
    charge = await stripe.charge(2000)
    metadata = {"call": "made-up", "ticket": "T-7"}

    answer = await project.call("refund", {"charge": charge, "amount": 500, "metadata": metadata})

    (refund,) = await stripe.refunds(charge)
    assert (answer["status"], answer["result"]["id"]) == ("ok", refund["id"])
    assert refund["amount"] == 500
    assert refund["metadata"] == {"call": answer["call_id"], "ticket": "T-7"}


async def test_the_refunds_of_a_charge_can_be_listed_with_their_calls(project, stripe):
    charge, another = await stripe.charge(2000), await stripe.charge(2000)
    paid = await project.call("refund", {"charge": charge})
    await project.call("refund", {"charge": another})

    listed = await project.call("list_refunds", {"charge": charge})

    assert [each["metadata"] for each in listed["result"]["data"]] == [{"call": paid["call_id"]}]


@pytest.mark.parametrize("named", [True, False], ids=["named", "looked up"])
@pytest.mark.parametrize(("currency", "most"), [("usd", 10_000), ("jpy", 15_000)])
async def test_each_currency_is_paid_up_to_its_own_threshold(
    project, stripe, currency, most, named
):
    charges, statuses = [], []
    for amount in (most, most + 1):
        charges.append(charge := await stripe.charge(90_000 if named else amount, currency))
        arguments = {"charge": charge, "amount": amount} if named else {"charge": charge}
        statuses.append((await project.call("refund", arguments))["status"])

    assert statuses == ["ok", "pending_approval"]
    assert await stripe.refunded(*charges) == [most]


@pytest.mark.parametrize(
    ("currency", "amount", "rules"),
    [
        ("usd", 100_000, ["customer_day"]),
        ("usd", 100_001, ["customer_day", "large"]),
        ("jpy", 75_000, []),
        ("jpy", 120_000, ["customer_day"]),
    ],
)
async def test_a_hold_names_the_rules_that_its_money_meets(
    project, stripe, currency, amount, rules
):
    charge = await stripe.charge(amount, currency)

    held = await project.call("refund", {"charge": charge})

    assert (held["status"], sorted(held["rules"])) == ("pending_approval", rules)
    assert await stripe.refunded(charge) == []


async def test_a_currency_with_no_threshold_is_held_however_small_the_amount(project, stripe):
    charge = await stripe.charge(1, "eur")

    held = await project.call("refund", {"charge": charge})

    assert held["status"] == "pending_approval"
    assert await stripe.refunded(charge) == []


async def test_an_approved_refund_is_paid_once(project, stripe, finance):
    charge = await stripe.charge(25_000)
    held = await project.call("refund", {"charge": charge})
    assert await stripe.refunded(charge) == []

    await asyncio.gather(*(project.decide(held, "approve", token=finance) for _ in range(2)))
    await project.becomes(held["call_id"], "ok")
    resent = await project.call("refund", {"charge": charge})

    (refund,) = await stripe.refunds(charge)
    assert (refund["amount"], refund["metadata"]) == (25_000, {"call": held["call_id"]})
    assert resent["result"]["id"] == refund["id"]


async def test_a_second_refund_of_a_charge_is_paid_only_with_approval(project, stripe, finance):
    charge = await stripe.charge(2000)
    await project.call("refund", {"charge": charge, "amount": 500})

    held = await project.call("refund", {"charge": charge, "amount": 400})
    assert (held["status"], held["rules"]) == ("pending_approval", ["one_per_charge"])
    assert await stripe.refunded(charge) == [500]

    await project.decide(held, "approve", token=finance)
    await project.becomes(held["call_id"], "ok")
    assert await stripe.refunded(charge) == [400, 500]


async def test_nothing_is_sent_for_a_charge_that_does_not_exist(project, stripe, upstream):
    # localstripe would refuse such a refund itself, so it could not show that none was sent.
    document = manifest(stripe.url)
    document["tools"][-1]["upstream"]["url"] = f"{upstream.url}/refunds"
    await apply(project, document)
    charge = await stripe.charge(2000)

    missing = await project.call("refund", {"charge": "ch_missing", "amount": 500})
    assert (missing["executed"], upstream.requests) == ("no", [])
    assert await project.escalations() == []

    await project.call("refund", {"charge": charge, "amount": 500})
    assert len(upstream.requests) == 1


async def test_a_hundred_racing_refunds_of_one_charge_pay_one(project, replicas, stripe):
    charge = await stripe.charge(2000)

    answers = await race(project, replicas, [(charge, amount) for amount in DIFFERING])

    assert verdicts(answers) == {("ok",): 1, ("pending_approval", "one_per_charge"): RACERS - 1}
    (paid,) = (answer for answer in answers if answer["status"] == "ok")
    assert [each["metadata"]["call"] for each in await stripe.refunds(charge)] == [paid["call_id"]]


async def test_without_its_limit_a_charge_is_refunded_by_every_racer(project, replicas, stripe):
    await remove_limit(project, stripe, "one_per_charge")
    charge = await stripe.charge(2000)

    await race(project, replicas, [(charge, amount) for amount in DIFFERING])

    assert await stripe.refunded(charge) == list(DIFFERING)


@pytest.mark.parametrize(
    ("currency", "amount", "fit"),
    [("usd", 2000, 25), ("jpy", 7000, 10)],
    ids=["$500 to the cent", "70,000 of 75,000 yen"],
)
async def test_racing_refunds_pay_a_customer_the_most_that_fits_the_days_cap(
    project, replicas, stripe, currency, amount, fit
):
    charges = await charges_of_one_customer(stripe, amount, currency)

    answers = await race(project, replicas, [(charge, amount) for charge in charges])

    assert await stripe.refunded(*charges) == [amount] * fit
    assert verdicts(answers) == {("ok",): fit, ("pending_approval", "customer_day"): RACERS - fit}
    of_another = await project.call("refund", {"charge": await stripe.charge(amount, currency)})
    assert of_another["status"] == "ok"


async def test_without_the_days_cap_a_customer_is_paid_by_every_racer(project, replicas, stripe):
    await remove_limit(project, stripe, "customer_day")
    charges = await charges_of_one_customer(stripe, 2000, "usd")

    await race(project, replicas, [(charge, 2000) for charge in charges])

    assert await stripe.refunded(*charges) == [2000] * RACERS
