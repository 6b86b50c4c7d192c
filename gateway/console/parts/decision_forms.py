"""What the forms of an escalation's page ask for: a vote, an edit, a grant or a resolution."""

from collections.abc import Mapping
from typing import Any

from gateway.console.parts.differences import patch_between
from gateway.console.parts.forms import read_form
from gateway.ledger.reads.reader import StoredCall
from gateway.operations.decisions import Approve, Decision, Deny, Resolve, Retry, decide
from gateway.operations.visit import Visit
from policies.state.calls import CallRecord
from policies.values.documents import merge_patch, refuse_repeated_keys
from policies.values.errors import Conflict, Invalid, Malformed, NotFound
from policies.values.fingerprints import fingerprint
from policies.values.json_values import decode_json, decode_stored
from policies.values.names import quoted

Fields = Mapping[str, str]


async def decide_once(visit: Visit, escalation_id: str, action: str, form: Fields) -> CallRecord:
    """The same form from the same person is the same decision, so a reload does not fail."""
    async with visit.reading() as reader:
        stored = await reader.escalation(escalation_id)
    asked = _read(visit, stored.call, action, form)
    said = {name: form[name] for name in form if name not in ("csrf", "then")}
    review_id = f"review_{fingerprint(escalation_id, visit.caller.sub, action, said)}"
    try:
        return await decide(visit, escalation_id, asked, review_id)
    except Conflict:
        revision = stored.escalation.revision
        stale = isinstance(asked, Approve) and (asked.revision or 0) != revision
        if stale and stored.escalation.pending:
            raise Conflict("The call was edited after you had opened it. Read it again") from None
        raise


def _read(visit: Visit, call: StoredCall, action: str, form: Fields) -> Decision:
    match action:
        case "approve":
            edit, grant = _edit(visit, call, form), _grant(visit, call.record, form)
            return read_form(form, Approve, arguments=edit, grant=grant)
        case "resolve":
            result = _json(visit, form["result"], "The result") if "result" in form else None
            return read_form(form, Resolve, result=result)
        case "deny":
            return read_form(form, Deny)
        case "retry":
            return read_form(form, Retry)
    raise NotFound(f"There is no action {quoted(action)}")


def _edit(visit: Visit, call: StoredCall, form: Fields) -> dict[str, Any] | None:
    # A field that was emptied is not sent, and must not pass for one that was left alone.
    if "editable" not in form and "arguments" not in form:
        return None
    before = decode_stored(call.arguments)
    after = _json(visit, form.get("arguments", ""), "The text of the arguments")
    if not isinstance(after, dict):
        raise Invalid('The arguments must stay a JSON object, such as {"amount": 10}')
    patch = patch_between(before, after)
    if fingerprint(merge_patch(before, patch)) != fingerprint(after):
        raise Invalid("An edit cannot set an argument to null. Remove it instead")
    return patch or None


def _grant(visit: Visit, call: CallRecord, form: Fields) -> Any:
    if "join" in form:
        if "scope" in form:
            raise Invalid("Either join the grant that was proposed or propose another, not both")
        return _json(visit, form["join"], "The grant")
    if "scope" not in form:
        return None
    names = ("scope", "seconds", "max_calls", "max_amount", "when")
    terms: dict[str, Any] = {name: form[name] for name in names if name in form}
    if call.currency and "max_amount" in terms:
        terms["max_amount"] = {call.currency: terms["max_amount"]}
    return terms


def _json(visit: Visit, text: str, what: str) -> Any:
    try:
        value = decode_json(text.encode(), what=what, max_depth=visit.services.settings.max_depth)
    except Malformed:
        raise Invalid(f"{what} is not JSON. Check its quotes, commas and brackets") from None
    refuse_repeated_keys(text)
    return value
