"""What may happen to a call.

| State    | The call                                       | Its limits | A twin             |
| new      | Is being judged, and is not stored yet         |            |                    |
| held     | Waits for a person                             | Reserved   | Joins it           |
| approved | Waits for a gateway, or for its host if local  | Reserved   | Joins it           |
| running  | Is with a sender, who holds a lease            | Reserved   | Joins it           |
| open     | May have landed, and is safe to resend         | Reserved   | Resumes it         |
| unknown  | May have landed, and is not                    | Reserved   | Waits for a person |
| done     | Has an outcome                                 | As it went | Goes by the checks |

An event that a state does not list is impossible there. Only `START` leads to `running`, and only
the checks lead to `START`.
"""

from enum import StrEnum, auto

from policies.config.tiers import Tier
from policies.state.calls import CallRecord, CallState
from policies.values.envelope import RETRYABLE, Envelope, Executed, Status


class Event(StrEnum):
    # From the checks.
    START = auto()
    HOLD = auto()
    REFUSE = auto()
    # From a person.
    APPROVE = auto()
    DENY = auto()
    RETRY = auto()
    RESOLVE = auto()
    # From a sender: in time, not in time, and after all.
    REPORT = auto()
    LAPSE = auto()
    LATE_REPORT = auto()
    # From its tool's `verify`, which may also prove a person wrong.
    VERIFY = auto()
    # Its time ran out, its agent took it back or never heard of it, or its run ended.
    EXPIRE = auto()
    WITHDRAW = auto()
    KILL = auto()
    # Only for a local call, whose host has then left.
    CLOSE = auto()


NEW, HELD, APPROVED, RUNNING, OPEN, UNKNOWN, DONE = CallState
# Done, open or unknown, by what is now known of its effect.
BY_OUTCOME = None
_STAYS: dict[CallState, CallState | None] = {state: state for state in CallState if state != NEW}

TABLE: dict[Event, dict[CallState, CallState | None]] = {
    Event.START: {NEW: RUNNING, APPROVED: RUNNING, OPEN: RUNNING},
    Event.HOLD: {NEW: HELD, APPROVED: HELD, OPEN: UNKNOWN},
    Event.REFUSE: {NEW: DONE, APPROVED: DONE, OPEN: OPEN},
    Event.APPROVE: {HELD: APPROVED},
    Event.DENY: {HELD: DONE},
    Event.RETRY: {DONE: APPROVED},
    Event.RESOLVE: {UNKNOWN: DONE},
    Event.REPORT: {RUNNING: BY_OUTCOME},
    Event.LAPSE: {RUNNING: BY_OUTCOME},
    Event.LATE_REPORT: dict.fromkeys(_STAYS, BY_OUTCOME),
    Event.VERIFY: {UNKNOWN: DONE, DONE: DONE},
    Event.EXPIRE: {HELD: DONE, APPROVED: DONE, OPEN: UNKNOWN},
    Event.WITHDRAW: {HELD: DONE},
    # A running call is cut by its sender, who then reports.
    Event.KILL: _STAYS | {HELD: DONE, APPROVED: DONE, OPEN: UNKNOWN},
    Event.CLOSE: _STAYS | {APPROVED: DONE},
}


def next_state(call: CallRecord, event: Event, verdict: Envelope | None = None) -> CallState:
    if state := TABLE[event][call.state]:
        return state
    assert verdict is not None
    if not call.writes or verdict.executed is not Executed.UNKNOWN:
        return DONE
    if call.hook is not None and verdict.status is Status.OUTCOME_UNKNOWN:
        return DONE  # It was never reported, which is ordinary: its user may have refused it.
    if verdict.status in RETRYABLE:
        return OPEN
    # A mutation that reports its own failure may be put right and tried again.
    return DONE if call.tier is Tier.MUTATION and verdict.status is Status.TOOL_ERROR else UNKNOWN
