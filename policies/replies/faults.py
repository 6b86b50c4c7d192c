"""What the agent is told when the trouble is the gateway's own."""

from msgspec.structs import replace

from policies.config.tools import Tool
from policies.replies.advice import CHECK_FIRST, CONNECT_FIRST
from policies.replies.outcomes import Outcome
from policies.values.envelope import Envelope, Executed, Status


def not_sent() -> Outcome:
    return Outcome(
        status=Status.UNAVAILABLE,
        executed=Executed.NO,
        message="The gateway cannot reach its database, so it did not send this call.",
        next_action="Wait a few seconds, then send the same call again. If this goes on, "
        "tell the user that tools are unavailable for now.",
        retry_after_seconds=2,
    )


def unrecorded(tool: Tool, outcome: Outcome, *, landed_earlier: bool) -> Outcome:
    """What may be said of an outcome that the ledger has not taken yet."""
    if not tool.writes or (outcome.executed is Executed.NO and not landed_earlier):
        return outcome
    return Outcome(
        status=Status.OUTCOME_UNKNOWN,
        executed=Executed.UNKNOWN,
        message=f"This call to {tool.name} was sent, but the gateway lost its database before it "
        "could record the outcome. It will record it as soon as it can.",
        next_action=CHECK_FIRST,
    )


def unreadable_credentials(tool: str) -> Outcome:
    return Outcome(
        status=Status.UPSTREAM_AUTH,
        executed=Executed.NO,
        message=f"The credentials of {tool} were stored under a key that the gateway now lacks.",
        next_action=f"Do not call {tool} again. Tell the user that an administrator has to "
        "register its credentials anew.",
    )


def no_account(tool: str, connect_url: str | None) -> Outcome:
    """There is no link where the call names nobody."""
    message = f"{tool} acts under its user's own account, and this call is for no user."
    advice = (
        f"Do not call {tool} again. Tell the user that whoever runs this agent has to name them "
        "in its token, as `on_behalf_of`."
    )
    if connect_url is not None:
        message = f"{tool} acts under its user's own account, which is not connected."
        advice = CONNECT_FIRST
    return Outcome(
        status=Status.UPSTREAM_AUTH,
        executed=Executed.NO,
        message=message,
        next_action=advice,
        connect_url=connect_url,
    )


def internal_error() -> Outcome:
    return Outcome(
        status=Status.OUTCOME_UNKNOWN,
        executed=Executed.UNKNOWN,
        message="The gateway failed while it handled this call. Its log has the cause.",
        next_action=CHECK_FIRST,
    )


def cut_short(tool: Tool, stop: Envelope, *, on_the_wire: bool) -> Outcome:
    """A kill switch caught the call in flight."""
    if not (tool.writes and on_the_wire):
        return Outcome(
            status=stop.status,
            executed=Executed.NO,
            message=stop.message,
            next_action=stop.next_action,
            terminate=stop.terminate,
        )
    return Outcome(
        status=Status.OUTCOME_UNKNOWN,
        executed=Executed.UNKNOWN,
        message=f"{stop.message} This call was cut off once sent, and may have taken effect.",
        next_action=CHECK_FIRST,
        # Another run may come to hear this, and only the killed one has ended.
        terminate=stop.terminate and stop.status is not Status.RUN_STOPPED,
    )


def answer_cut(recorded: Envelope, stop: Envelope, run_id: str) -> Envelope:
    """The ledger keeps a cut write as unknown. A caller whose run is over hears that first."""
    if stop.run_id == run_id and recorded.status is Status.OUTCOME_UNKNOWN:
        return replace(recorded, status=Status.RUN_STOPPED, terminate=True)
    return recorded
