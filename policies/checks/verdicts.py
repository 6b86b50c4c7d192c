"""What a check is given, and what it gives back. A check itself changes nothing."""

from collections.abc import Callable

from msgspec import Struct, field

from policies.config.policy import Policy
from policies.config.rules import Approvers
from policies.config.tiers import TierRules
from policies.config.tools import Tool
from policies.loops.actions import Action
from policies.state.calls import CallRecord, CallState
from policies.state.meanings import Meaning
from policies.state.stops import StopKind
from policies.values.envelope import Envelope
from policies.values.findings import Loop


class Candidate(Struct):
    """A call that wants to run: a new one, an approved one, or an open one that is resent."""

    record: CallRecord
    tool: Tool
    rules: TierRules
    policy: Policy
    # Who would hold its lease, and for how long.
    sender: str
    lease_seconds: float
    # What was found wanting without the ledger.
    refusal: Envelope | None = None
    # Only a new call has one.
    action: Action | None = None
    # Worked out afresh each time that it wants to run.
    meaning: Meaning = field(default_factory=Meaning)
    # A person has just changed its arguments, so nobody has weighed them against earlier calls.
    is_edit: bool = False

    @property
    def is_new(self) -> bool:
        return self.record.state is CallState.NEW

    @property
    def must_wait(self) -> bool:
        """Its refusal will pass, as that of a tool which only a newer gateway can read."""
        return self.refusal is not None and self.refusal.retryable


class Verdict(Struct, frozen=True, kw_only=True):
    # The loop that the call is part of.
    loop: Loop | None = None
    # What its run records it as, and which one of that kind. A fault of the call itself is no
    # stop of its run, and nor is a routine approval.
    stop: StopKind | None = None
    scope: str = ""
    # What is left to record if this verdict stands.
    then: Callable[[], None] | None = None
    # What stands instead in shadow mode. None if it is enforced there too.
    in_shadow: "Allow | Answer | None" = None
    # Its cause is one that a replay of the run could not see.
    screened_out: bool = False
    # The rules or limits behind it. With `only_noted`, that one is itself in shadow mode.
    rules: tuple[str, ...] = ()
    only_noted: bool = False


class Allow(Verdict, frozen=True):
    reason: str | None = None


class Refuse(Verdict, frozen=True):
    envelope: Envelope
    # For people, where the agent's message would mislead them.
    reason: str | None = None


class Answer(Verdict, frozen=True):
    """An earlier call's outcome serves for this one."""

    envelope: Envelope


class Hold(Verdict, frozen=True):
    # What an approval waives, such as `approval`, `loop`, or `rule:` and a name.
    code: str
    reason: str
    # In place of the usual answer to a held call.
    envelope: Envelope | None = None
    next_action: str | None = None
    # The earlier call that it is held for.
    about: str | None = None
    # Who may lift it, if not the tool's own approvers.
    approvers: Approvers | None = None
    grantable: bool = False

    def need(self, tool: Tool) -> Approvers:
        own, usual = self.approvers, tool.approvers or Approvers()
        return usual if own is None else Approvers(group=own.group or usual.group, count=own.count)


ALLOW = Allow()
LOOP_HOLD = "loop"
