"""Score the loop rules on labelled runs: `python -m tests.bench.loop_scores FILE [--policy FILE]`.

FILE is a replay file whose runs also have `label` (healthy, loop or unclear) and `source`, and
for a loop `loop_kind` and `loop_onset`, which is its first wasted call.
"""

import gzip
import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path


def score(corpus, *options):
    """One tally for each run, with the run's kind and source."""
    command = [sys.executable, "-m", "gateway", "replay", str(corpus), "--json", *options]
    verdicts = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    with gzip.open(corpus) if corpus.suffix == ".gz" else corpus.open("rb") as lines:
        return [
            (run["loop_kind"], run["source"], _tally(run, json.loads(verdict)))
            for run, verdict in zip(map(json.loads, lines), verdicts, strict=True)
        ]


def _tally(run, verdict):
    label, stop = run["label"], verdict["loop_stop"]
    tally = Counter({label: 1, f"{label} warned": verdict["first_warning"] is not None})
    tally[f"{label} duplicate"] = bool(verdict["duplicates"])
    tally[f"{label} over budget"] = verdict["budget_stop"] is not None
    if label != "loop":
        tally[f"{label} stopped"] += stop is not None
    elif stop is None:
        tally["wasted"] = len(run["calls"]) - run["loop_onset"]
    elif stop >= run["loop_onset"]:
        tally.update(caught=1, wasted=stop - run["loop_onset"])
    else:
        tally["early"] = 1
    return tally


def total(scores):
    return sum((tally for *_, tally in scores), Counter())


def _print_table(heading, groups):
    print(f"| {heading} | Loops caught | Wasted calls | Healthy stopped | Unclear stopped |")
    print("|---|---|---|---|---|")
    for name, t in sorted(groups.items()):
        print(
            f"| {name} | {t['caught']}/{t['loop']} | {t['wasted']} "
            f"| {t['healthy stopped']}/{t['healthy']} | {t['unclear stopped']}/{t['unclear']} |"
        )
    print()


def main(corpus, *options):
    scores = score(Path(corpus), *options)
    by_kind, by_source = defaultdict(Counter), defaultdict(Counter)
    for kind, source, tally in scores:
        by_source[source] += tally
        if tally["loop"]:
            by_kind[kind] += tally
    _print_table("Kind", by_kind)
    _print_table("Source", by_source)
    _print_table("Runs", {"all": (whole := total(scores))})
    print(f"Stopped before the onset: {whole['early']}.")
    for fate in ("warned", "duplicate", "over budget"):
        print(f"Healthy, {fate}: {whole[f'healthy {fate}']}.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
