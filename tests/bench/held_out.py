"""Try suggestions on runs that they were not made from: `python -m tests.bench.held_out FILE`.

FILE is a replay file whose runs also have `label` and `source`. For each source and seed, half of
its healthy runs are the history, and the other half are replayed under what that suggests.
"""

import gzip
import json
import sys
from collections import defaultdict
from random import Random

import msgspec

from policies.config.policy import build_policy
from policies.config.tiers import parse_tier
from policies.config.tools import Tool
from policies.replay.player import Player, Setup
from policies.replay.recordings import RecordedRun
from policies.suggestions.advice import Survey
from policies.suggestions.past import PastRun
from policies.values.documents import merge_patch

# In shadow mode no run is cut short. The recordings keep to no rate.
UNHURRIED = {tier.value: {"max_calls_per_minute": 10**6} for tier in build_policy({}).tiers}
SHADOW = build_policy({"mode": "shadow", "tiers": UNHURRIED})


def healthy_runs(corpus):
    by_source = defaultdict(list)
    with gzip.open(corpus) as lines:
        for line in lines:
            if (run := json.loads(line))["label"] == "healthy":
                by_source[run["source"]].append(msgspec.json.decode(line, type=RecordedRun))
    return by_source


def as_stored(recorded):
    player = Player([recorded], Setup(SHADOW))
    player.play()
    return PastRun(*player.runs, list(player.records))


def is_stopped(recorded, setup):
    """Refused or held by the checks themselves, and not by the suggestions' own count."""
    [played] = Player([recorded], setup).play()
    return any(said.status == "budget_exceeded" or said.check == "limits" for said in played)


def enforcing(patch):
    return Setup(build_policy(merge_patch({"tiers": UNHURRIED}, patch)))


def splits(runs, seeds):
    """For each seed: the patch, the runs that were held out, and how many of those it stops."""
    stored = [as_stored(run) for run in runs]
    tools = {c.tool: Tool(name=c.tool, tier=parse_tier(c.tier)) for run in runs for c in run.calls}
    known = {}
    for seed in range(seeds):
        order = Random(seed).sample(range(len(runs)), len(runs))
        seen, unseen = order[: len(runs) // 2], order[len(runs) // 2 :]
        survey = Survey(SHADOW, tools)
        for n in seen:
            survey.add(stored[n])
        patch = survey.advice().patch
        for n in unseen:
            if (n, str(patch)) not in known:
                known[n, str(patch)] = is_stopped(runs[n], enforcing(patch))
        yield patch, len(unseen), sum(known[n, str(patch)] for n in unseen)


def main(corpus, seeds="50"):
    print("| Source | Healthy | The defaults stop | Held out, stopped | Worst split ", end="")
    print("| Splits over 2% | `max_calls` | `max_seconds` |\n" + "|---" * 8 + "|")
    for source, runs in sorted(healthy_runs(corpus).items()):
        patches, tried, stopped = zip(*splits(runs, int(seeds)), strict=True)
        ranges = []
        for key in ("max_calls", "max_seconds"):
            values = [getattr(build_policy(patch).profiles["default"], key) for patch in patches]
            ranges.append(f"{min(values):g} to {max(values):g}")
        print(
            f"| {source} | {len(runs)} | {sum(is_stopped(run, enforcing({})) for run in runs)} "
            f"| {sum(stopped) / sum(tried):.1%} | {max(stopped)} of {tried[0]} "
            f"| {sum(n > 0.02 * tried[0] for n in stopped)} | {' | '.join(ranges)} |",
            flush=True,
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
