"""The answer to a call, as a host holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from tiergate import _json


@dataclass(frozen=True, kw_only=True)
class Envelope:
    """What came of a call. `status` is plain text, since later gateways may add to its values."""

    status: str
    retryable: bool = False
    terminate: bool = False
    executed: str
    message: str | None = None
    next_action: str | None = None
    result: Any = None
    retry_after_seconds: int | None = None
    replayed: bool = False
    attempts: int = 0
    progress: bool = False
    call_id: str | None = None
    run_id: str | None = None
    loop: Mapping[str, Any] | None = None
    budget: Mapping[str, Any] | None = None
    escalation_id: str | None = None
    duplicate_of: str | None = None
    rules: Sequence[str] = ()
    repaired: Sequence[str] = ()
    verified: bool = False
    edited_arguments: Mapping[str, Any] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    connect_url: str | None = None
    # Fields that this client does not know.
    extra: Mapping[str, Any] = field(default_factory=dict)
    # The host's own mark: this result needs no further turn.
    final: bool = False

    @property
    def succeeded(self) -> bool:
        """Whether the step is done, by this call or by the one that it duplicates."""
        return self.status in ("ok", "duplicate")

    def to_json(self) -> str:
        """The text to give the model. Null fields are left out, as are rare ones that are unset."""
        rare = {name: getattr(self, name) or None for name in _RARE}
        known = _json.given(**{name: getattr(self, name) for name in _SENT} | rare)
        return _json.encode(known | dict(self.extra)).decode()


_SENT = [each.name for each in fields(Envelope) if each.name not in ("extra", "final")]
_RARE = ("rules", "repaired", "verified", "headers")
_ESSENTIAL = {"status": str, "executed": str, "retryable": bool, "terminate": bool}


def read_envelope(document: Mapping[str, Any]) -> Envelope | None:
    """None for any other document, such as a proxy's error."""
    if not all(isinstance(document.get(name), kind) for name, kind in _ESSENTIAL.items()):
        return None
    return Envelope(
        **{name: value for name, value in document.items() if name in _SENT},
        extra={name: value for name, value in document.items() if name not in _SENT},
    )
