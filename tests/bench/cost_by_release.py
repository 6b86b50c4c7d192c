"""The policy's CPU time for a call, against 0.1.0's: `python -m tests.bench.cost_by_release`.

Each release measures itself in a process of its own, with the `policy_cost` that it shipped with.
They take turns, so that a busy machine slows both alike.
"""

import json
import subprocess
import sys
from statistics import median

ROUNDS = 9
SIZES = {"1 KB": 2**10, "8 KB": 2**13, "64 KB": 2**16, "256 KB": 2**18, "1 MB": 2**20}


def screen(n, size):
    lines = "".join(f"[{n + k}] link 'Order {n} of customer {k}'\n" for k in range(15))
    return (lines * (size // len(lines) + 1))[:size]


def measure():
    from tests.bench.policy_cost import calls, cost, rows, run_of, text

    costs = {}
    for shape in (rows, text, screen):
        run = run_of(shape, 50)
        for step, (name, size) in enumerate(SIZES.items(), start=1):
            batch = calls(shape, 1000 * step, 7 if size >= 2**18 else 101, size)
            costs[f"{shape.__name__}, {name}"] = median(cost(run, [call]) for call in batch)
    return costs


def measured_in(folder):
    program = f"import json, runpy; print(json.dumps(runpy.run_path({__file__!r})['measure']()))"
    return json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=folder))


if __name__ == "__main__":
    from tests.support.releases import ROOT, source_of

    with source_of("0.1.0") as released:
        rounds = [(measured_in(released), measured_in(ROOT)) for _ in range(ROUNDS)]
    for case in rounds[0][0]:
        # Other work on the machine only ever adds time, so each one's best round is its truest.
        old, new = (min(costs[case] for costs in side) for side in zip(*rounds, strict=True))
        print(f"{case:>15}: {new:7.3f} ms, x{new / old:.2f}")
