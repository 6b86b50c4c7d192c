"""A run's loop history, stored as a base that is seldom written and a short tail.

The whole is about 5 KB, and a call changes little of it. Release 0.1.0 knows only the base. It may
miss the latest few steps, and when it writes a new base the tail no longer fits and is ignored.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any
from zlib import crc32

import msgspec
from msgspec.structs import replace

from policies.loops.history import History
from policies.loops.steps import Step

# Postgres moves part of a row elsewhere once it passes 2 KB.
_LONGEST_TAIL = 1000
_ENTRY_BYTES = 12


class _Tail(msgspec.Struct, array_like=True):
    base_checksum: int
    # For each of the long parts, the stretch of the base's that it starts with.
    kept: list[tuple[int, int]]
    rest: History
    # More of its steps, the newest first. Postgres does not log a row's unchanged end.
    steps: list[Step] = []


_encode = msgspec.msgpack.Encoder().encode
_load_base = msgspec.msgpack.Decoder(History).decode
_load_tail = msgspec.msgpack.Decoder(_Tail).decode


class StoredHistory:
    _dumped: History | None = None

    def __init__(self, base: bytes | None, tail: bytes | None) -> None:
        self.history, self.tail = _load_base(base) if base else History(), tail
        self._start_from(base)
        if tail and (found := _load_tail(tail)).base_checksum == self._checksum:
            found.rest.steps += reversed(found.steps)
            parts = zip(self._parts, found.kept, _long_parts(found.rest), strict=True)
            joined = [old[start:end] + new for old, (start, end), new in parts]
            self.history = _with_long_parts(found.rest, joined)

    def dump(self) -> tuple[bytes | None, bytes | None]:
        """A new base, if one is due, and the tail, if that has changed."""
        # Most admissions change nothing.
        if self.history == self._dumped:
            return None, None
        stored, parts = self.tail, _long_parts(self.history)
        self._dumped = _copy(self.history, parts)
        if self.base is not None:
            kept = list(map(_shared, self._parts, parts))
            steps, *others = (p[end - start :] for p, (start, end) in zip(parts, kept, strict=True))
            rest = _with_long_parts(self.history, ([], *others))
            self.tail = _encode(_Tail(self._checksum, kept, rest, steps[::-1]))
            if len(self.tail) <= _LONGEST_TAIL:
                return None, None if self.tail == stored else self.tail
        self._start_from(_encode(self.history))
        self.tail = b""
        return self.base, self.tail

    def _start_from(self, base: bytes | None) -> None:
        self.base, self._checksum = base, crc32(base or b"")
        self._parts = _long_parts(self.history)


def _long_parts(history: History) -> tuple[Any, ...]:
    """Each mostly grows at its end, and loses its start. A stored step never changes."""
    return history.steps[:], history.memory.recent, history.memory.landmark, history.leads


def _with_long_parts(history: History, parts: Sequence[Any]) -> History:
    steps, recent, landmark, leads = parts
    memory = replace(history.memory, recent=recent, landmark=landmark)
    return replace(history, steps=steps, memory=memory, leads=leads)


def _copy(history: History, parts: Sequence[Any]) -> History | None:
    """One that later changes leave alone, or None where that would take long to make."""
    if history.refused or history.sub_agents:
        return None
    copy = _with_long_parts(history, parts)
    copy.refused, copy.sub_agents = [], {}
    return copy


def _shared(old: Any, new: Any) -> tuple[int, int]:
    """A stretch of `old` that `new` starts with."""
    if isinstance(new, bytes):
        start = old.find(new[:_ENTRY_BYTES])
    else:
        start = next((n for n, step in enumerate(old) if new and step is new[0]), -1)
    if start < 0:
        return 0, 0
    rest = old[start:]
    if rest == new[: len(rest)]:
        return start, len(old)
    sizes = range(1, len(rest) + 1)
    return start, start + bisect_left(sizes, True, key=lambda size: rest[:size] != new[:size])
