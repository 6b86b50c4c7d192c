"""The harness's short form, for `make test-faults`. Its name keeps it out of `make test`."""

import subprocess
import sys

import pytest

from tests.faults.harness.faults import KINDS
from tests.faults.harness.planted import PLANTS


def run_harness(*options):
    command = [sys.executable, "-m", "tests.faults.harness", *options]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(run.stdout)
    return run


def test_every_kind_of_fault_passes_without_a_violation():
    assert run_harness("--writes=8000", f"--faults={len(KINDS)}").returncode == 0


@pytest.mark.parametrize("plant", PLANTS)
def test_a_planted_fault_is_found(plant):
    faults = ("--faults=4", "--kind=crash_postgres") if plant == "durability" else ("--faults=0",)
    run = run_harness("--writes=1300", "--misbehaving=0.1", f"--plant={plant}", *faults)

    assert f"times: {PLANTS[plant].breaks}" in run.stdout


def test_the_first_releases_faults_are_found():
    run = run_harness(
        "--writes=1300", "--misbehaving=0.1", "--faults=0", "--release=0.1.0", "--tool=pay_mcp"
    )

    assert "times: no effect happens twice" in run.stdout
