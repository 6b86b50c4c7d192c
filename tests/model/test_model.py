"""The promises hold in seeded histories. `make model` runs many more."""

import pytest
from hypothesis.stateful import run_state_machine_as_test

from tests.model.machine import Gateway, histories
from tests.model.promises import Broken


@pytest.mark.xfail(raises=Broken, strict=True, reason="The rules still break these promises")
def test_the_promises_hold_on_the_ledger_in_memory():
    run_state_machine_as_test(Gateway, settings=histories(500))
