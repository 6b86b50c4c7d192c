"""The calls that two policies answer differently. Each is enforced, over all the runs at once."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from policies.replay.player import Player, Setup
from policies.replay.recordings import RecordedRun
from policies.values.envelope import Status


class Answered(Struct):
    status: Status
    rules: tuple[str, ...]
    message: str | None


class ChangedCall(Struct):
    id: str | int
    index: int
    tool: str
    old: Answered
    new: Answered


def find_changes(runs: Sequence[RecordedRun], old: Setup, new: Setup) -> Iterator[ChangedCall]:
    olds, news = (Player(runs, _without_keys(setup)).play() for setup in (old, new))
    for run, *answers in zip(runs, olds, news, strict=True):
        for index, (call, *both) in enumerate(zip(run.calls, *answers, strict=True)):
            before, after = (Answered(each.status, each.rules, each.message) for each in both)
            if (before.status, before.rules) != (after.status, after.rules):
                yield ChangedCall(run.id, index, call.tool, before, after)


def _without_keys(setup: Setup) -> Setup:
    """A recording has none."""
    tiers = {tier: replace(rules, require_key=False) for tier, rules in setup.policy.tiers.items()}
    return replace(setup, policy=replace(setup.policy, tiers=tiers), lifted=("require_key",))
