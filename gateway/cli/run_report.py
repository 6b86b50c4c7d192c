"""Why a run is where it is, on one screen."""

from typing import Any

from gateway.cli.output import printable, say, show_fields

_BUDGETS = {"calls": "calls", "seconds": "seconds", "tokens": "tokens", "cost_usd": "USD"}


def show_run(run: Any) -> None:
    say(f"The run {run['id']} is {run['state']}.")
    if run["reason"]:
        say(run["reason"])
    say("")
    agents = ", ".join([run["agent"], *run["agents"]])
    show_fields(
        {
            "Agent": agents,
            "Goal": run["goal"],
            "Used": _used(run),
            "Paid": ", ".join(f"{n} by {tool}" for tool, n in run["usage"]["spend"].items())
            or None,
            "Last progress": _last_progress(run),
            "Turned away since": run["usage"]["turned_away"] or None,
            "Would have been stopped": run["shadow_stops"] or None,
            "Outcome": run["outcome"],
            "Artifacts": run["artifacts"],
        }
    )
    if run["repeated_steps"]:
        say("")
        say(f"The steps that repeat ({run['loop']['severity']} {run['loop']['kind']}):")
        _show_steps(run["repeated_steps"])


def _used(run: Any) -> str:
    parts = []
    for name, unit in _BUDGETS.items():
        used, limit = run["usage"][name], run["budget"][f"max_{name}"]
        if name == "seconds":
            used, limit = round(used), limit and round(limit)
        if used or limit is not None:
            parts.append(f"{used} {unit}" if limit is None else f"{used} of {limit} {unit}")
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
    Console(width=None if Console().is_terminal else 200).print(table)
