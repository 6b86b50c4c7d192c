"""The harness's short form, for `make test-faults`. Its name keeps it out of `make test`."""

import subprocess
import sys

import pytest

from tests.faults.harness.faults import KINDS
from tests.faults.harness.planted import PLANTS

SMALL = ("--writes=300", "--agents=8", "--misbehaving=0.3", "--faults=0")
OPTIONS = {
    "durability": ("--faults=3", "--kind=crash_postgres", "--misbehaving=0", "--writes=900"),
    "versions": ("--agents=3", "--misbehaving=0", "--writes=2000"),
}


def run_harness(*options):
    command = [sys.executable, "-m", "tests.faults.harness", *options]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(run.stdout)
    return run


def test_every_kind_of_fault_passes_without_a_violation():
    assert run_harness("--writes=8000", f"--faults={len(KINDS)}").returncode == 0


def test_so_does_light_traffic_of_which_much_is_decided_from_memory():
    kinds = [
        f"--kind={kind}" for kind in ("kill", "lose_commits", "stall_connections", "fail_over")
    ]

    assert run_harness("--writes=2500", "--agents=3", "--faults=8", *kinds).returncode == 0


@pytest.mark.parametrize("plant", PLANTS)
def test_a_planted_fault_is_found(plant):
    run = run_harness(*SMALL, *OPTIONS.get(plant, ()), f"--plant={plant}")

    assert f"times: {PLANTS[plant].breaks}" in run.stdout


def test_the_first_releases_double_payment_is_found():
    run = run_harness(*SMALL, "--release=0.1.0", "--tool=pay_mcp")

    assert "times: no effect happens twice" in run.stdout
