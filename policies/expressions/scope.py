"""What expressions know about one call, and what they have already given for it."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from policies.expressions.engine import compiled
from policies.expressions.inputs import Failed
from policies.values.errors import Invalid

# Only the ledger knows these.
RUN_HISTORY = ("called", "succeeded", "folder")


class Scope:
    def __init__(self, **variables: Any) -> None:
        self.variables = variables
        self._tested: dict[str, bool | Failed] = {}

    def value(self, expression: Any) -> Any:
        """What is not text, such as a number in YAML, stands for itself."""
        if not isinstance(expression, str):
            return expression
        return compiled(expression).evaluate(self.variables)

    def test(self, when: str, run: Callable[[], Any] | None = None) -> bool | Failed:
        """A failure is truthy, since doubt is never permission. `run` gives the run's history."""
        if (known := self._tested.get(when)) is None:
            known = self._tested[when] = _test(when, _without_run(when, self.variables))
        if run is not None and isinstance(known, Failed) and "run" in compiled(when).parts:
            return _test(when, self.variables | {"run": run()})
        return known

    def test_all(self, conditions: tuple[str, ...]) -> None:
        """Most calls meet none of them, which one evaluation can show."""
        if (any_of := _any_of(conditions)) and self.test(any_of) is False:
            self._tested |= dict.fromkeys(conditions, False)
        for when in conditions:
            self.test(when)


@lru_cache(maxsize=4096)
def _any_of(conditions: tuple[str, ...]) -> str | None:
    """None where that gains nothing, or is too long. A condition may end in a comment."""
    with suppress(Invalid):
        joined = compiled(" || ".join(f"({when}\n)" for when in conditions))
        return joined.text if len(conditions) > 2 else None
    return None


def _without_run(when: str, variables: dict[str, Any]) -> dict[str, Any]:
    """Where it needs the run's history. With a part of `run`, `has(run.called)` would be false."""
    parts = compiled(when).parts.get("run", {})
    if parts is not None and parts.keys().isdisjoint(RUN_HISTORY):
        return variables
    return {name: value for name, value in variables.items() if name != "run"}


def _test(when: str, variables: dict[str, Any]) -> bool | Failed:
    try:
        value = compiled(when).evaluate(variables)
    except Failed as failure:
        return failure.with_traceback(None)
    return value if isinstance(value, bool) else Failed("it gave neither true nor false")
