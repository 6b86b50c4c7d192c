"""The default loop rules, scored on real agents' runs."""

from pathlib import Path

import pytest

from tests.bench.loop_scores import score, total

CORPUS = Path(__file__).parents[3] / "shared/traces/labelled.jsonl.gz"


@pytest.mark.skipif(not CORPUS.exists(), reason="The labelled runs are not beside this checkout")
def test_real_loops_are_caught_early_and_healthy_runs_are_left_alone():
    tally = total(score(CORPUS))
    assert tally["caught"] / tally["loop"] >= 0.94
    assert tally["healthy stopped"] / tally["healthy"] <= 0.005
    assert tally["wasted"] <= 430
