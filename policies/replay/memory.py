"""A ledger that keeps everything in memory, on a clock that its user sets."""

import heapq
from decimal import Decimal

from policies.state.books import Books, Step, T
from policies.state.facts import Changes
from policies.values.money import add


class MemoryLedger(Books):
    def __init__(self, now: float = 0) -> None:
        super().__init__(now)
        self._due: list[tuple[float, str, Decimal]] = []

    def submit(self, step: Step[T]) -> T:
        """Afterwards, `changes` has what this one step wrote."""
        self.changes = Changes()
        self.catch_up()
        for count in step.meaning.counts if step.meaning else ():
            self.totals.setdefault(count.key, Decimal(0))
        result = self.decide(step)
        self.keys |= self.changes.keys
        for (key, at), change in self.changes.counts.items():
            heapq.heappush(self._due, (at, key, change))
        return result

    def catch_up(self) -> None:
        while self._due and self._due[0][0] <= self.now:
            _, key, change = heapq.heappop(self._due)
            self.totals[key] = add(self.totals[key], change)
