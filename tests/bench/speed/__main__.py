"""The speed benchmark: `make bench`. docs/performance.md has its method and its figures."""

import argparse
import resource
from collections import defaultdict
from dataclasses import dataclass, replace

import uvloop

from tests.bench.speed import hooks, peers, release, rules, strains
from tests.bench.speed.contenders import Field
from tests.bench.speed.report import print_targets

PARTS = {
    "http": peers.http_upstream,
    "mcp": peers.mcp_upstream,
    "release": release.speed,
    "link": release.a_far_database,
    "wal": release.wal,
    "replicas": release.one_busy_agent,
    "servers": release.an_ordinary_call,
    "manifest": release.a_large_manifest,
    "results": release.large_results,
    "rules": rules.cost,
    "limits": rules.a_full_ledger,
    "hooks": hooks.added_time,
    "sharing": strains.sharing,
    "stored": strains.a_full_ledger,
    "slow": strains.a_slow_tool,
    "memory": strains.a_long_day,
    "start": release.starting,
}


@dataclass
class Plan:
    # Each with new processes. One can be a tenth slower than another of the same code, for life.
    repeats: int = 1
    rounds: int = 7
    seconds: float = 1.5
    stored: int = 1_000_000
    waiting: int = 1000
    day: int = 200_000

    def brief(self):
        return replace(self, seconds=self.seconds / 2)


async def main(parts, plan):
    measured = defaultdict(list)
    for part in parts:
        for _ in range(plan.repeats):
            async with Field() as field:
                async for what, figure, target in PARTS[part](field, plan):
                    measured[what, target].append(figure)
    print_targets(measured)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    for name, default in vars(Plan()).items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = vars(parser.parse_args())
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    uvloop.run(main(options.pop("only"), Plan(**options)))
