"""The model's long mode: `make model`. A broken promise is printed with its shortest history."""

import argparse

from hypothesis import seed
from hypothesis.stateful import run_state_machine_as_test

from tests.model.machine import Gateway, histories

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    # In rounds, since Hypothesis remembers every history that it has tried.
    while Gateway.steps_taken < options.steps:
        run_state_machine_as_test(seed(options.seed)(Gateway), settings=histories(1000))
        print(f"Seed {options.seed}: {Gateway.steps_taken:,} steps, no promise broken.", flush=True)
        options.seed += 1
