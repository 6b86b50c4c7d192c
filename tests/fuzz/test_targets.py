"""The fuzzer's targets hold for its seeds, and for what it has found."""

import pytest

from tests.fuzz.seeds import SEEDS
from tests.fuzz.targets import TARGETS

FOUND = {"urls": [b"postgres://u:p@a:1\x0c[:2]:@/d"]}


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds(name):
    """Each target has its own assertions."""
    for data in (*map(str.encode, SEEDS[name][:20]), *FOUND.get(name, ())):
        TARGETS[name](data)
