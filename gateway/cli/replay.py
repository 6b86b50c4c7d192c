"""`tiergate replay`."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from gateway.cli.output import say
from policies.values.errors import Invalid
from policies.values.json_values import encode_json

if TYPE_CHECKING:
    from policies.replay.player import Stops

_STDIN = Path("-")


@click.command()
@click.argument("file", type=Path)
@click.option("--policy", type=Path, metavar="FILE", help="A policy patch, or a manifest.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each run.")
def replay(file: Path, policy: Path | None, as_json: bool) -> None:
    """Run recorded calls through a policy. No database is used, and no tool is called.

    FILE is .jsonl or .jsonl.gz, with a run on each line, or - for standard input.
    """
    from gateway.cli.replay_files import read_policy, read_runs
    from policies.replay.player import replay as replay_run

    rules, traits = read_policy(policy)
    # Not empty, or the first update would copy its booleans in place of adding them.
    tally = Counter(runs=0)
    with _reading(file) as opened:
        for run in read_runs(opened, "Standard input" if file == _STDIN else str(file)):
            stops = replay_run(run, rules, traits)
            tally.update(
                runs=1,
                calls=len(run.calls),
                loops=stops.loop_stop is not None,
                budgets=stops.budget_stop is not None,
                warned=stops.first_warning is not None and stops.loop_stop is None,
            )
            if as_json:
                click.echo(encode_json(stops).decode())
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
    return ", ".join(f"{what} at call {at}" for what, at in findings.items() if at is not None)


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
