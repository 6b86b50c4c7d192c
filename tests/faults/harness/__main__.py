"""`make faults`."""

import signal
import sys
import time

import click
import uvloop

from tests.faults.harness.checker import check
from tests.faults.harness.experiment import run_experiment
from tests.faults.harness.faults import KINDS
from tests.faults.harness.planted import PLANTS
from tests.faults.harness.report import count, never_occurred, print_report
from tests.faults.harness.rules import OF_THE_FIRST_RELEASE, TOOLS


@click.command()
@click.option("--seed", default=1, show_default=True)
@click.option("--writes", default=250_000, show_default=True, help="Resends come on top.")
@click.option("--faults", default=500, show_default=True)
@click.option("--agents", "at_once", default=40, show_default=True, help="At once.")
@click.option("--misbehaving", default=0.01, show_default=True, help="The upstream's usual share.")
@click.option("--tool", "tools", multiple=True, type=click.Choice(list(TOOLS)), help="Only these.")
@click.option("--kind", "kinds", multiple=True, type=click.Choice(KINDS), help="Only these faults.")
@click.option("--plant", type=click.Choice(list(PLANTS)), help="Break the gateway, and so fail.")
@click.option("--release", type=click.Choice(["0.1.0"]), help="Run that, in place of this code.")
def main(tools, kinds, **options):
    """Send writes through three replicas under faults, and check what came of them."""
    # So that it stops its replicas, of which one may be frozen.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    began = time.monotonic()
    usual = OF_THE_FIRST_RELEASE if options["release"] else tuple(TOOLS)
    tools = tools or (PLANTS[options["plant"]].tools if options["plant"] else usual)
    records = uvloop.run(run_experiment(tools=tools, kinds=kinds or KINDS, **options))
    findings, counts = check(records), count(records)
    missing = never_occurred(counts) if tools == tuple(TOOLS) and not kinds else []
    print(f"Seed {options['seed']}, {time.monotonic() - began:.0f} s")
    print_report(records, counts, findings, missing)
    sys.exit(bool(findings.violations or missing))


if __name__ == "__main__":
    main()
