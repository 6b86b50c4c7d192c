"""`tiergate replay`."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from gateway.cli.output import say, say_json
from policies.values.errors import Invalid

if TYPE_CHECKING:
    from policies.replay.player import Setup
    from policies.replay.recordings import RecordedRun
    from policies.replay.stops import Stops

_STDIN = Path("-")


@click.command()
@click.argument("file", type=Path)
@click.option("--policy", type=Path, metavar="FILE", help="A policy patch, or a manifest.")
@click.option(
    "--against", type=Path, metavar="FILE", help="List the calls that this one answers otherwise."
)
@click.option("--json", "as_json", is_flag=True, help="Print each finding as a line of JSON.")
def replay(file: Path, policy: Path | None, against: Path | None, as_json: bool) -> None:
    """Run recorded calls through a policy. No database is used, and no tool is called.

    FILE is .jsonl or .jsonl.gz, with a run on each line, or - for standard input.
    With --against, it exits 1 if any call's verdict changes.
    """
    from gateway.cli.setup.replay_files import read_runs, read_setup

    new, old = read_setup(policy), against and read_setup(against)
    with _reading(file) as opened:
        runs = read_runs(opened, "Standard input" if file == _STDIN else str(file))
        if not old:
            _show_stops(runs, new, as_json=as_json)
        elif _show_changes(list(runs), old, new, as_json=as_json):
            sys.exit(1)


def _show_changes(runs: "list[RecordedRun]", old: "Setup", new: "Setup", *, as_json: bool) -> int:
    from policies.replay.changes import find_changes

    changes = list(find_changes(runs, old, new))
    for change in changes:
        if as_json:
            say_json(change)
            continue
        before, after = (_verdict(each.status, each.rules) for each in (change.old, change.new))
        why = f". {change.new.message}" if change.new.message else ""
        say(f"{change.id}: call {change.index} ({change.tool}): {before} -> {after}{why}")
    if not as_json:
        calls = sum(len(run.calls) for run in runs)
        say(f"Runs: {len(runs)}. Calls: {calls}. Changed: {len(changes)}.")
    return len(changes)


def _show_stops(runs: "Iterator[RecordedRun]", setup: "Setup", *, as_json: bool) -> None:
    from policies.replay.stops import find_stops

    # Not empty, or the first update would copy its booleans in place of adding them.
    tally = Counter(runs=0)
    for run in runs:
        stops = find_stops(run, setup)
        tally.update(
            runs=1,
            calls=len(run.calls),
            loops=stops.loop_stop is not None,
            budgets=stops.budget_stop is not None,
            warned=stops.first_warning is not None and stops.loop_stop is None,
        )
        if as_json:
            say_json(stops)
        elif findings := _findings(stops):
            say(f"{stops.id}: {findings}")
    if not as_json:
        say(
            "Runs: {runs}. Calls: {calls}. Stopped as loops: {loops}. Only warned: {warned}. "
            "Over a budget or a call limit: {budgets}.".format_map(tally)
        )


def _findings(stops: "Stops") -> str:
    findings = {
        "warned": stops.first_warning,
        f"stopped as a {stops.severity} loop ({stops.kind})": stops.loop_stop,
        "over a budget or a call limit": stops.budget_stop,
    }
    found = [f"{what} at call {at}" for what, at in findings.items() if at is not None]
    found += [f"{_verdict(c.status, c.rules)} at call {c.index}" for c in stops.stopped or ()]
    return ", ".join(found)


def _verdict(status: str, rules: tuple[str, ...]) -> str:
    return f"{status} ({', '.join(rules)})" if rules else status


@contextmanager
def _reading(file: Path) -> Iterator[BinaryIO]:
    """With a progress bar on a terminal, which leaves standard output alone."""
    from rich.console import Console
    from rich.progress import Progress

    if file == _STDIN:
        yield sys.stdin.buffer
        return
    console = Console(stderr=True)
    progress = Progress(
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
    )
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(file.open("rb"))
        except OSError as error:
            raise Invalid(f"Cannot read {file}: {error.strerror}") from None
        stack.enter_context(progress)
        yield progress.wrap_file(opened, file.stat().st_size, description="Replaying")
