"""From the raw facts of a reply to the outcome of a call.

The first of these that has an answer decides: whether the request left; the tool's own rules;
a header that says the rate limit is spent; a vendor's code in the body; the HTTP status.
Whichever decides, a write that may have landed is offered for resending only if the tool is safe.
"""

from msgspec.structs import replace

from policies.config.error_rules import ErrorRule
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.replies import advice, faults, mcp, meanings, retry_headers
from policies.replies.body import Body
from policies.replies.meanings import ReplyMeaning
from policies.replies.outcomes import Outcome
from policies.replies.reasons import one_line, reason_in
from policies.replies.reply import Fault, Reply
from policies.replies.vendors import by_body
from policies.values.envelope import RETRYABLE, Executed, Status

_BY_FAULT = {
    Fault.HOST_DENIED: (meanings.MISDIRECTED, "was not called, because its host is not allowed"),
    Fault.NO_CREDENTIALS: (meanings.BAD_CREDENTIALS, "was not called, for lack of a token"),
    Fault.BARRED: (meanings.BARRED, "was not called"),
    Fault.NO_ACCOUNT: (meanings.BAD_CREDENTIALS, "was not given its answers"),
    Fault.NO_ROOM: (meanings.NO_ROOM, "was not called"),
    Fault.NEVER_LEFT: (meanings.UNREACHABLE, "could not be reached, and nothing was sent"),
    Fault.TIMED_OUT: (meanings.TIMED_OUT, "was sent the call, but did not finish answering"),
    Fault.BROKEN: (meanings.UNSURE, "was sent the call, but did not finish answering"),
}
_ALWAYS_UNKNOWN = frozenset({Status.TIMEOUT, Status.IN_PROGRESS, Status.OUTCOME_UNKNOWN})
# A rule that gives one of these says, by that alone, that nothing was done.
_REJECTIONS = frozenset(
    {Status.INVALID_ARGUMENTS, Status.NOT_FOUND, Status.CONFLICT, Status.UPSTREAM_AUTH}
)


def classify(reply: Reply, tool: Tool, now: float) -> Outcome:
    """`now`, in seconds since the epoch, turns the dates in headers into waits."""
    outcome = _classify(reply, tool, now)
    if reply.passed_headers:
        outcome = replace(outcome, headers=reply.passed_headers)
    return replace(outcome, question_declined=True) if reply.question_declined else outcome


def _classify(reply: Reply, tool: Tool, now: float) -> Outcome:
    if reply.fault is Fault.NO_ACCOUNT and not reply.continued:
        return faults.no_account(tool.name, reply.connect_url)
    if reply.fault in _BY_FAULT and not _status_suffices(reply, tool):
        meaning, what = _BY_FAULT[reply.fault]
        return _failure(meaning, f"{tool.name} {what}: {reply.cause}.", reply, tool, now)

    unwrapped = mcp.unwrap(reply, writes=tool.writes) if reply.mcp else None
    body = (
        Body(unwrapped.result, "application/json")
        if unwrapped
        else Body(reply.body, reply.media_type)
    )
    meaning = unwrapped.meaning if unwrapped else _usual_meaning(reply, body, tool)
    said = f"{tool.name} {unwrapped.what}." if unwrapped and unwrapped.what else None
    for rule in tool.errors:
        if rule.when.matches(reply.status, None if rule.when.pointer is None else body.document):
            return _by_rule(rule, meaning, reply, body, tool, now, said)
    if meaning.status is Status.OK:
        return _success(meaning, reply, body, tool)

    outcome = _failure(meaning, said or _answered(reply, body, tool), reply, tool, now)
    if unwrapped and unwrapped.result:
        # The message is trimmed, and a model may need all of a failed build's output.
        outcome = replace(outcome, result=body.as_result())
    if tool.safe and retry_headers.should_retry(reply.headers):
        return replace(outcome, may_resend=True)
    return outcome


def _status_suffices(reply: Reply, tool: Tool) -> bool:
    """Whether a reply that broke off can be judged by the part that came."""
    if reply.status >= 300:
        return True
    # A read is its body. A 200 can carry a failure in the part that was lost, as can any reply
    # that the tool's own rules look into.
    return (
        tool.writes
        and not reply.mcp
        and reply.status > 200
        and not any(
            rule.when.pointer is not None and rule.when.http_status in (None, reply.status)
            for rule in tool.errors
        )
    )


def _usual_meaning(reply: Reply, body: Body, tool: Tool) -> ReplyMeaning:
    if reply.status in (403, 429) and retry_headers.limit_is_spent(reply.headers):
        return meanings.RATE_LIMITED
    meaning = by_body(reply, body, writes=tool.writes) or meanings.by_http_status(reply.status)
    return meanings.MISDIRECTED if meaning is meanings.REDIRECTED and not tool.writes else meaning


def _success(meaning: ReplyMeaning, reply: Reply, body: Body, tool: Tool) -> Outcome:
    message = next_action = result = None
    if reply.fault:
        how = "was cut off at" if reply.fault is Fault.TOO_LARGE else "was cut short:"
        message = f"{tool.name} succeeded, but its answer {how} {reply.cause}."
        next_action = advice.CUT_WRITE if tool.writes else advice.CUT_READ
        if body.is_binary:
            next_action = advice.CUT_WRITE if tool.writes else advice.CUT_FILE
        else:
            result = body.as_string()
    elif not body.text.strip() and "Location" in reply.passed_headers:
        message = f"{tool.name} answered {reply.status}, with only a `Location` in `headers`."
        next_action = advice.ONLY_A_LOCATION
    elif not body.text or body.text.isspace():
        message = f"{tool.name} succeeded, and its answer was empty."
        next_action = advice.EMPTY
    else:
        result = body.as_result()
        if meaning is meanings.PARTIAL:
            message = f"{tool.name} gave a partial result: {reason_in(body) or 'see its errors'}."
            next_action = meaning.next_action
        elif reply.status == 206:
            message = f"{tool.name} answered 206, so this is only a part of what it has."
        elif reply.media_type.startswith("text/") and body.is_garbled:
            message = (
                f"{tool.name} answered in a charset that it did not name; \ufffd marks each loss."
            )
    return Outcome(
        status=Status.OK,
        executed=Executed.YES,
        message=message,
        next_action=next_action,
        result=result,
    )


def _failure(meaning: ReplyMeaning, message: str, reply: Reply, tool: Tool, now: float) -> Outcome:
    if reply.continued:
        meaning = replace(meaning, may_have_landed=True, declined=False)
    status = meaning.status
    write_may_have_landed = tool.writes and meaning.may_have_landed
    # `in_progress` is exempt: the upstream has just shown that it recognises this call.
    if write_may_have_landed and not tool.safe and status in RETRYABLE - {Status.IN_PROGRESS}:
        status = Status.OUTCOME_UNKNOWN
    unknown = write_may_have_landed or status in _ALWAYS_UNKNOWN
    executed = Executed.UNKNOWN if unknown else Executed.NO

    wait = None
    if status in RETRYABLE or retry_headers.should_retry(reply.headers):
        stated = retry_headers.wait_seconds(reply.headers, now)
        wait = meaning.wait_seconds if stated is None else stated
    own = write_may_have_landed and meaning.own_error
    return Outcome(
        status=status,
        executed=executed,
        message=message,
        next_action=(advice.after_its_own_error(tool.tier) if own else meaning.next_action)
        or advice.after_failure(status, executed, writes=tool.writes, wait_seconds=wait),
        retry_after_seconds=None if status is Status.OUTCOME_UNKNOWN else wait,
        may_resend=status in RETRYABLE
        and (tool.safe or not meaning.may_have_landed)
        and not (status is Status.TIMEOUT and tool.tier is Tier.COMPUTE)
        and meaning is not meanings.REDIRECTED
        and retry_headers.should_retry(reply.headers) is not False,
        unhealthy=meaning.unhealthy,
        declined=meaning.declined,
    )


def _by_rule(
    rule: ErrorRule,
    usual: ReplyMeaning,
    reply: Reply,
    body: Body,
    tool: Tool,
    now: float,
    said: str | None,
) -> Outcome:
    if rule.status is Status.OK:
        outcome = _success_by_rule(rule, reply, body, tool)
    else:
        meaning = _rule_meaning(rule, usual, tool)
        outcome = _failure(meaning, said or _answered(reply, body, tool), reply, tool, now)
        if reply.status < 300 and body.text:
            # A refusal inside a 2xx is the tool's ordinary data, not a page about a crash.
            outcome = replace(outcome, result=body.as_result())

    # Advice written for a status that was not given, such as "try again", could do harm.
    next_action = rule.next_action if outcome.status is rule.status else None
    if rule.terminate and (outcome.status in RETRYABLE or not outcome.next_action):
        next_action = next_action or advice.STOP
    return replace(
        outcome,
        next_action=next_action or outcome.next_action,
        terminate=rule.terminate,
        may_resend=outcome.may_resend and not rule.terminate,
    )


def _success_by_rule(rule: ErrorRule, reply: Reply, body: Body, tool: Tool) -> Outcome:
    if reply.status >= 300:
        return Outcome(
            status=Status.OK,
            executed=Executed.YES,
            message=f"{tool.name} answered {reply.status}, which for this tool is a success.",
            next_action=advice.COUNTED_AS_SUCCESS,
        )
    outcome = _success(meanings.SUCCEEDED, reply, body, tool)
    if rule.next_action or rule.terminate:
        return replace(outcome, message=outcome.message or f"{tool.name} succeeded.")
    return outcome


def _rule_meaning(rule: ErrorRule, usual: ReplyMeaning, tool: Tool) -> ReplyMeaning:
    if rule.status is Status.OUTCOME_UNKNOWN:
        return ReplyMeaning(rule.status, may_have_landed=True) if tool.writes else meanings.UNSURE
    if rule.executed is None:
        may_have_landed = usual.may_have_landed and rule.status not in _REJECTIONS
    else:
        may_have_landed = rule.executed is Executed.UNKNOWN
    turned_away = rule.status in RETRYABLE or rule.status is Status.UPSTREAM_AUTH
    return ReplyMeaning(
        rule.status,
        may_have_landed=may_have_landed,
        declined=not (may_have_landed or turned_away)
        and (usual.declined or usual.status is Status.OK),
        unhealthy=rule.status is Status.UNAVAILABLE,
    )


def _answered(reply: Reply, body: Body, tool: Tool) -> str:
    start = f"{tool.name} answered {reply.status}"
    if 300 <= reply.status < 400 and (location := reply.headers.get("location")):
        # The query of a redirect often holds a signature or a token.
        target = one_line(location.partition("?")[0].partition("#")[0])
        return f"{start}, a redirect to {target or 'itself'}, which the gateway does not follow."
    reason = reason_in(body)
    if not reason:
        return f"{start} and gave no reason."
    return f"{start}: {reason}{'' if reason[-1] in '!?…' else '.'}"
