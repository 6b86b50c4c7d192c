"""A ledger that keeps everything in memory, on a clock that its user sets."""

from policies.state.books import Books, Step, T
from policies.state.facts import Changes


class MemoryLedger(Books):
    def submit(self, step: Step[T]) -> T:
        """Afterwards, `changes` has what this one step wrote."""
        self.changes = Changes()
        result = self.decide(step)
        self.keys |= self.changes.keys
        return result
