"""`tiergate` with one fault planted in it, to show that the checker notices."""

import os
from importlib import import_module
from typing import NamedTuple


class Plant(NamedTuple):
    # The tools that show it, and the rule that it breaks.
    tools: tuple[str, ...]
    breaks: str
    module: str
    name: str
    # From what was there to what is put in its place.
    change: object


def _in_sql(old, new):
    return lambda statements: {name: text.replace(old, new) for name, text in statements.items()}


def _always(value):
    return lambda _: lambda *_, **__: value


TWICE, UNAPPROVED = "no effect happens twice", "no effect happens without its approval"
UNTRUE, PASSED = "`executed: no` did not happen", "no limit is passed"
PLANTS = {
    "duplicates": Plant(
        ("pay",), TWICE, "policies.checks.duplicates", "guards_twins", _always(False)
    ),
    "mcp": Plant(("pay_mcp",), TWICE, "policies.replies.mcp", "may_send_again", _always(True)),
    "stdio": Plant(("pay_stdio",), UNTRUE, "gateway.calls.dispatch", "STOPPED_WITHIN", lambda _: 0),
    "local": Plant(
        ("pay_local",), TWICE, "policies.state.calls", "CallRecord.is_sent_by", _always(True)
    ),
    "hooks": Plant(
        ("pay_hook",), TWICE, "policies.checks.duplicates", "still_stands", _always(False)
    ),
    "labels": Plant(("refund",), PASSED, "policies.checks.label_limits", "_fault", _always(None)),
    "votes": Plant(
        ("pay_voted",), UNAPPROVED, "policies.state.escalations", "votes_lacking", _always(0)
    ),
    "edits": Plant(("pay_edited",), UNAPPROVED, "policies.decisions.edits", "edit", _always(None)),
    "grants": Plant(
        ("pay_granted",), UNAPPROVED, "policies.checks.waivers", "_covers", _always(True)
    ),
    "verify": Plant(
        ("pay_verified",), UNTRUE, "policies.lifecycle.verification", "_sure_at", _always(0)
    ),
    "versions": Plant(
        ("update", "email", "pay"),
        PASSED,
        *("gateway.ledger.queries", "SQL", _in_sql("xmin = w.version", "xmin IS NOT NULL")),
    ),
    "durability": Plant(
        ("pay",),
        "every effect is in the ledger",
        *("gateway.ledger.queries", "SQL", _in_sql("'off', 'on'", "'off', 'off'")),
    ),
}

if __name__ == "__main__":
    # Before anything imports it by name.
    plant = PLANTS[os.environ["TIERGATE_PLANTED"]]
    holder, _, name = plant.name.rpartition(".")
    module = import_module(plant.module)
    owner = getattr(module, holder) if holder else module
    setattr(owner, name, plant.change(getattr(owner, name)))

    from gateway.cli import main

    main(prog_name="tiergate")
