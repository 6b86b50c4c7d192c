"""Which calls a run made and what they got, packed small so that it reaches far back."""

from itertools import pairwise
from math import ceil
from struct import Struct as Layout

from msgspec import Struct

# The call, its answer, and when.
_ENTRY = Layout("<III")
_PAIR = Layout("<II")
_RECENT = 128 * _ENTRY.size
_LANDMARK = 16 * _ENTRY.size


class Memory(Struct, array_like=True):
    # Oldest first.
    recent: bytes = b""
    # A stretch from when `count` was last a power of two. A cycle too long for `recent` comes
    # back to it in the end, as in Brent's algorithm.
    landmark: bytes = b""
    count: int = 0

    def add(self, call: int, echo: int, now: float) -> None:
        self.recent = (self.recent + _ENTRY.pack(call, echo, ceil(now) % 2**32))[-_RECENT:]
        self.count += 1
        if len(self.recent) == _RECENT and (self.count.bit_count() == 1 or not self.landmark):
            self.landmark = self.recent[-_LANDMARK:]

    def has(self, call: int, echo: int) -> bool:
        pair = _PAIR.pack(call, echo)
        return pair in self.recent or pair in self.landmark

    def has_answer(self, echo: int) -> bool:
        return echo.to_bytes(4, "little") in self.recent

    def came_after(self, echo: int, call: int) -> bool:
        """Whether that call was ever made just after that answer."""
        entries = pairwise(_ENTRY.iter_unpack(self.recent))
        return any((before[1], after[0]) == (echo, call) for before, after in entries)

    def times_tried(self, call: int) -> int:
        packed = call.to_bytes(4, "little")
        return self.recent.count(packed) or 2 * (packed in self.landmark)

    def steps_since(self, call: int) -> int:
        """How many came after its latest try, or all that are remembered."""
        after = len(self.recent) - self.recent.rfind(call.to_bytes(4, "little"))
        return (after - 1) // _ENTRY.size

    def drop_before(self, horizon: float) -> None:
        self.recent = _from(self.recent, horizon)
        self.landmark = _from(self.landmark, horizon)


def _from(entries: bytes, horizon: float) -> bytes:
    while entries and _ENTRY.unpack_from(entries)[2] < horizon:
        entries = entries[_ENTRY.size :]
    return entries
