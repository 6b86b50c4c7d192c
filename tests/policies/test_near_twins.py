"""A write that is only worded anew waits for a person, and one that differs is sent."""

from decimal import Decimal
from uuid import UUID

import pytest

from policies.preparation.likeness import Deed
from tests.support.project import SPEND
from tests.support.simulated_project import HELD, SimulatedProject, schema
from tool_registry.definitions import parse_definition

A, B = (str(UUID(int=n * 3**70, version=4)) for n in (1, 2))
REFUND = {"charge": "ch_7", "amount": 20}
MAIL = {"to": "ann@example.com", "subject": "Your order", "body": "It has shipped."}
PAYS = {"tier": "financial", "spend": SPEND}
TOOLS = {
    "refund": PAYS | {"input_schema": schema(notify={"type": "boolean", "default": True})},
    "reimburse": PAYS,
    "top_up": PAYS | {"input_schema": schema(currency={"default": "usd"}, times={"default": 1})},
    "create_payment_request": PAYS,
    "pay_invoice": PAYS | {"upstream": {"url": "https://pay.example.com/{request_id}"}},
    "send_email": {"tier": "communication"},
    "post_comment": {"tier": "communication"},
    "approve_request": {"tier": "communication"},
    "update_contact": {"tier": "mutation", "policy": {"dedupe": "strict"}},
}


def second_of(tool, shared, first, second, **settings):
    project = SimulatedProject(**{tool: TOOLS[tool] | settings})
    assert project.call(tool, shared | first).status == "ok"
    return project.call(tool, shared | second).status


@pytest.mark.parametrize(
    ("tool", "shared", "first", "second"),
    [
        ("refund", REFUND, {"request_id": A}, {"request_id": B}),
        ("refund", REFUND, {"requestKey": A}, {"requestKey": B}),
        ("refund", REFUND, {"requestId": "req-1"}, {"requestId": "req-2"}),
        ("refund", REFUND, {"request_id": f"refund-ch7-{A}"}, {"request_id": f"refund-ch7-{B}"}),
        ("refund", REFUND, {"request_id": "9f3a1c7e"}, {"request_id": "04bd77e2"}),
        ("refund", REFUND, {"tool_call_id": "call_Ab3"}, {"tool_call_id": "call_Zx9"}),
        ("refund", REFUND, {"idempotency_key": "one"}, {"idempotency_key": "two"}),
        ("refund", REFUND, {"reason": "Damaged"}, {"reason": "It came broken"}),
        ("refund", REFUND, {}, {"metadata": {"note": "second try", "attempt": 2}}),
        ("refund", REFUND, {"timestamp": 1767254400}, {"timestamp": 1767254460}),
        ("refund", REFUND, {"ts": 1767254400}, {"ts": 1767254460}),
        ("refund", REFUND, {"timestampMs": 1767254400000}, {"timestampMs": 1767254460000}),
        ("refund", REFUND, {"reason_details": "Damaged"}, {"reason_details": "Broken"}),
        ("refund", REFUND, {"reason_for_refund": "Damaged"}, {"reason_for_refund": "Broken"}),
        ("refund", REFUND, {"reasons": ["Damaged"]}, {"reasons": ["Broken", "Late"]}),
        ("refund", REFUND, {}, {"memo": None}),
        ("refund", REFUND, {}, {"notify": True}),
        ("refund", REFUND, {}, {"amount": "20"}),
        ("refund", REFUND, {}, {"amount": "20.00"}),
        ("refund", REFUND, {"currency": "usd"}, {"currency": "USD"}),
        ("refund", REFUND, {}, {"amount": Decimal("2e1"), "reason": "Late"}),
        ("refund", REFUND, {}, {"currency": None}),
        ("refund", REFUND, {}, {"currency": ""}),
        ("top_up", REFUND, {}, {"currency": "USD"}),
        ("top_up", REFUND, {"currency": "usd"}, {"currency": "USD"}),
        ("top_up", REFUND, {"times": 1}, {"times": "1"}),
        ("create_payment_request", REFUND, {"request_id": A}, {"request_id": B}),
        ("send_email", MAIL, {}, {"cc": [], "bcc": None}),
        ("send_email", MAIL, {"request_id": A}, {"request_id": B}),
    ],
    ids=str,
)
def test_the_same_deed_in_other_words_waits_for_a_person(tool, shared, first, second):
    assert second_of(tool, shared, first, second) == HELD


@pytest.mark.parametrize(
    ("tool", "shared", "first", "second"),
    [
        ("refund", REFUND, {}, {"charge": "ch_8"}),
        ("refund", REFUND, {"charge": A}, {"charge": B}),
        ("refund", REFUND, {}, {"amount": Decimal("20.01")}),
        ("refund", REFUND, {}, {"notify": False}),
        ("refund", REFUND, {"code": "007"}, {"code": "7"}),
        ("refund", REFUND, {"currency": "USD"}, {"currency": "EUR"}),
        ("top_up", REFUND, {}, {"currency": "EUR"}),
        ("top_up", REFUND, {}, {"times": "2"}),
        ("refund", REFUND, {"reasons": [{"item": 1}]}, {"reasons": [{"item": 2}]}),
        ("post_comment", {"text": "+1"}, {"ts": "1767254400.000100"}, {"ts": "1767254400.000200"}),
        ("refund", REFUND, {"date": "2026-01-01"}, {"date": "2026-02-01"}),
        ("reimburse", {"amount": 20}, {"request_id": "LR-204"}, {"request_id": "LR-205"}),
        ("reimburse", {"amount": 20}, {"request_id": "REQ-204"}, {"request_id": "REQ-205"}),
        ("reimburse", {"amount": 20}, {"request_id": "20260114"}, {"request_id": "20260115"}),
        (
            *("reimburse", {"amount": 20}),
            *({"request_id": "EXP2026011400001"}, {"request_id": "EXP2026011400002"}),
        ),
        ("pay_invoice", {"amount": 20}, {"request_id": A}, {"request_id": B}),
        ("approve_request", {"notify": True}, {"request_id": A}, {"request_id": B}),
        ("send_email", MAIL, {}, {"body": "It is late."}),
        ("send_email", {"to": "ann"}, {"reason": "Disk full"}, {"reason": "Disk failed"}),
        ("send_email", MAIL, {"send_at": "2026-01-01"}, {"send_at": "2026-01-08"}),
        ("post_comment", {"issue": 4}, {"comment": "Seen."}, {"comment": "Fixed."}),
        (
            "post_comment",
            {"text": "+1"},
            {"timestamp": "1767254400.000100"},
            {"timestamp": "1767254400.000200"},
        ),
        ("update_contact", {"id": 4, "name": "Ann"}, {}, {"phone": None}),
        ("update_contact", {"id": 4}, {"notes": "Called"}, {"notes": "Met"}),
    ],
    ids=str,
)
def test_another_deed_is_sent(tool, shared, first, second):
    assert second_of(tool, shared, first, second) == "ok"


def test_an_owner_corrects_the_guess():
    memos, clerks = ({"memo": "May"}, {"memo": "June"}), ({"by": "a"}, {"by": "b"})

    assert second_of("refund", REFUND, *memos, compare={"keep": ["/memo"]}) == "ok"
    assert second_of("refund", REFUND, *memos, policy={"near_twins": "allow"}) == "ok"
    assert second_of("refund", REFUND, *clerks, compare={"ignore": ["/by"]}) == HELD


def test_a_person_is_shown_the_earlier_call_and_may_send_this_one_too():
    project = SimulatedProject(refund=PAYS)
    paid = project.call("refund", REFUND | {"reason": "Damaged"})

    held = project.call("refund", REFUND | {"reason": "Late"}, run="another")

    assert paid.call_id in held.message
    assert project.decide(held, approve=True).status == "ok"


def test_calls_for_two_people_are_not_near_twins():
    project = SimulatedProject(refund=PAYS)

    answers = [
        project.call("refund", REFUND | {"reason": person}, on_behalf_of=person).status
        for person in ("ann", "bob", None)
    ]

    assert answers == ["ok", "ok", HELD]


def test_a_long_list_is_compared_as_it_is_and_the_fields_beside_it_are_still_read():
    payouts = [{"to": number} for number in range(5000)]
    tool = parse_definition("pay", {"tier": "financial", "upstream": {"kind": "local"}}).as_tool(
        "pay"
    )

    first, reworded, other = (
        Deed(tool, {"payouts": listed, "reason": reason}, b"").likeness()
        for listed, reason in ((payouts, "May"), (payouts, "For May"), (payouts[1:], "May"))
    )

    assert first == reworded != other
