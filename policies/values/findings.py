"""A loop, as envelopes and runs report it."""

from enum import StrEnum

from msgspec import Struct


class Severity(StrEnum):
    LOW = "low"
    MODERATE = "moderate"
    HIGH = "high"
    CRITICAL = "critical"


class Kind(StrEnum):
    REPEAT = "repeat"
    CYCLE = "cycle"
    DRIFT = "drift"
    ERROR_STREAK = "error_streak"
    SIDE_EFFECT_REPEAT = "side_effect_repeat"


class LoopStep(Struct, frozen=True):
    # The call's place in its run.
    index: int
    tool: str


class Loop(Struct, frozen=True):
    severity: Severity
    kind: Kind
    steps: tuple[LoopStep, ...]
    signal: str
