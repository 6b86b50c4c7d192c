"""The default loop rules, and suggested limits, scored on real agents' runs."""

from pathlib import Path

import pytest

from policies.config.policy import build_policy
from tests.bench.held_out import healthy_runs, splits
from tests.bench.loop_scores import score, total

TRACES = Path(__file__).parents[3] / "shared/traces"


@pytest.mark.skipif(not TRACES.exists(), reason="The labelled runs are not beside this checkout")
@pytest.mark.parametrize(
    ("corpus", "caught", "stopped", "duplicates", "wasted"),
    [("recent-labelled", 0.9, 1, 1, 317), ("labelled", 0.95, 0, 4, 430)],
)
def test_real_loops_are_caught_early_and_healthy_runs_are_left_alone(
    corpus, caught, stopped, duplicates, wasted
):
    tally = total(score(TRACES / f"{corpus}.jsonl.gz"))
    assert tally["caught"] / tally["loop"] >= caught
    assert tally["healthy stopped"] <= stopped
    assert tally["healthy duplicate"] <= duplicates
    assert tally["wasted"] <= wasted


@pytest.mark.skipif(not TRACES.exists(), reason="The labelled runs are not beside this checkout")
def test_suggestions_from_half_of_a_sources_healthy_runs_stop_few_of_the_other_half():
    patches = {}
    for source, runs in healthy_runs(TRACES / "recent-labelled.jsonl.gz").items():
        [(patches[source], held_out, stopped)] = splits(runs, seeds=1)
        assert stopped <= 0.02 * held_out, source
    assert build_policy(patches["axi-claude-code"]).profiles["default"].max_calls < 100
