"""Why a run is where it is, on one screen."""

import shlex
import shutil
import textwrap
from decimal import Decimal
from typing import Any

import click

from gateway.cli.output import one_line, printable, say
from policies.values.money import cost_text, money_text

_BUDGETS = {"calls": " calls", "seconds": " seconds", "tokens": " tokens", "cost_usd": ""}
_WIDEST = 120


def show_state(run: Any) -> None:
    say(f"The run {run['id']} is {run['state']}.")
    if run["reason"]:
        click.echo(_wrapped(run["reason"]))
    # A gateway of an earlier release gives neither `used_up` nor `stops`.
    for used_up in run.get("used_up") or ():
        if used_up not in (run["reason"] or ""):
            click.echo(_wrapped(f"Still in its way: {used_up}"))


def show_run(run: Any) -> None:
    show_state(run)
    for stop in run.get("stops", ()):
        if stop["state"] == "lifted":
            click.echo(_wrapped(f"Lifted since: {stop['reason']}"))
    if run["repeated_steps"]:
        click.echo()
        say(f"The steps that repeat ({run['loop']['severity']} {run['loop']['kind']}):")
        _show_steps(run["repeated_steps"])
    usage = run["usage"]
    turned_away, shadowed = usage["turned_away"], run["shadow_stops"]
    purses = [(*name.partition(":"), amount) for name, amount in usage["spend"].items() if amount]
    spend = ", ".join(
        f"{money_text(Decimal(str(amount)), currency or None)} by {tool}"
        for tool, _, currency, amount in purses
    )
    fields = {
        "Agent": ", ".join(dict.fromkeys([run["agent"], *run["agents"]])),
        "Goal": run["goal"],
        "Last progress": _last_progress(run),
        "Used": _used(run),
        "Paid or reserved": spend or None,
        "Turned away": f"{turned_away} more, while paused or ended" if turned_away else None,
        "Shadow mode": f"{shadowed} of its calls would have been stopped" if shadowed else None,
        "Outcome": run["outcome"],
        "Artifacts": run["artifacts"],
    }
    click.echo()
    for name, value in fields.items():
        if value is not None:
            text = value if isinstance(value, str) else one_line(value)
            click.echo(_wrapped(f"{name}: {text}", indent="  "))
    say(f"Every call: tiergate runs calls {shlex.quote(run['id'])}")


def _wrapped(text: str, indent: str = "") -> str:
    """Ids stay whole, to be copied."""
    return textwrap.fill(
        printable(text),
        _width(),
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _width() -> int:
    return min(shutil.get_terminal_size((_WIDEST, 24)).columns, _WIDEST)


def _used(run: Any) -> str:
    parts = []
    for name, unit in _BUDGETS.items():
        used, limit = run["usage"][name], run["budget"][f"max_{name}"]
        if name == "seconds":
            used, limit = round(used), limit and round(limit)
        if used or limit is not None:
            figures = [each for each in (used, limit) if each is not None]
            parts.append(" of ".join(map(cost_text if name == "cost_usd" else str, figures)) + unit)
    return ", ".join(parts) or "nothing"


def _last_progress(run: Any) -> str:
    progress = run["last_progress"]
    if progress is None:
        return "none"
    if progress["index"] is None:
        return f"reported by the host at {progress['at'][:19]}Z: {progress['what']}"
    return f"call {progress['index']} ({progress['what']}), at {progress['at'][:19]}Z"


def _show_steps(steps: list[Any]) -> None:
    """Steps that are just the same share a row."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    rows: dict[tuple[str, ...], list[str]] = {}
    for step in steps:
        same = tuple(step[field] for field in ("tool", "arguments", "status", "answer"))
        rows.setdefault(same, []).append(str(step["index"]))
    headers = ("CALLS", "TOOL", "ARGUMENTS", "STATUS", "ANSWER")
    table = Table(*(Column(name, overflow="fold") for name in headers), box=None, pad_edge=False)
    for cells, indexes in rows.items():
        table.add_row(", ".join(indexes), *(Text(printable(cell)) for cell in cells))
    Console(width=_width()).print(table)
