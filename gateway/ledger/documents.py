"""Between the structs of `policies` and the text that their rows hold.

During a rollout the previous release rewrites these too, and drops the fields that it does not
know. So a new field needs a default and must survive being dropped, and no default may change.
Anything more takes a new `Run.format`: an older replica answers `unavailable` for such a run.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from policies.loops.history import History
from policies.state.calls import CallRecord
from policies.state.escalations import Escalation
from policies.state.runs import Run
from policies.state.usage import AgentUsage

Stored = TypeVar("Stored", str, bytes)
Document = TypeVar("Document")
Name = tuple[str, str]

_MAX_SPARES = 128
_encode = msgspec.json.Encoder().encode

load_call = msgspec.json.Decoder(CallRecord).decode
load_escalation = msgspec.json.Decoder(Escalation).decode
load_run = msgspec.json.Decoder(Run).decode
load_history = msgspec.msgpack.Decoder(History).decode
dump_history = msgspec.msgpack.Encoder().encode
load_usage = msgspec.json.Decoder(AgentUsage).decode


def dump(document: CallRecord | Escalation | Run | AgentUsage) -> str:
    return _encode(document).decode()


class Spares(Generic[Stored, Document]):
    """Documents as they were last encoded, to save decoding them when they are read again.

    One is used only if the row holds exactly what it encoded to, and is lent to one batch.
    """

    def __init__(
        self, decode: Callable[[Stored], Document], encode: Callable[[Document], Stored]
    ) -> None:
        self._decode: Callable[[Stored], Document] = decode
        self._encode: Callable[[Document], Stored] = encode
        self._kept: dict[Name, tuple[Stored, Document]] = {}

    def load(self, name: Name, stored: Stored) -> Document:
        spare = self._kept.pop(name, None)
        return spare[1] if spare and spare[0] == stored else self._decode(stored)

    def dump(self, name: Name, document: Document) -> Stored:
        """The caller must be done with `document`."""
        stored = self._encode(document)
        self._kept[name] = (stored, document)
        if len(self._kept) > _MAX_SPARES:
            del self._kept[next(iter(self._kept))]
        return stored
