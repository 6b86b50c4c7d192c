"""An escalation as a Slack message, with buttons while it can be approved."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from gateway.ledger.reads.reader import StoredEscalation
from gateway.notifications.formats import slack_link, slack_text
from policies.config.tools import Tool
from policies.decisions.reviewers import why_void
from policies.state.calls import CallRecord, CallState
from policies.state.escalations import Escalation, EscalationKind, EscalationState, votes_lacking
from policies.values.envelope import Executed
from policies.values.json_values import decode_stored, encode_json
from policies.values.redaction import Redactor

APPROVE, DENY, REASON = "approve", "deny", "reason"
_SHORTEST_LINE, _ALL_LINES = 200, 2400
_CUT = "This is cut short. Open it in Tiergate to read all of it before you decide."
_WAITING = {
    EscalationKind.APPROVAL: "Waiting for approval",
    EscalationKind.LOOP: "Held as a loop",
    EscalationKind.OUTCOME_UNKNOWN: "It may have taken effect. Check, and resolve it in Tiergate",
}

Message = dict[str, Any]


class Shown(Struct, frozen=True):
    """A button's value: what its message showed."""

    project: str
    escalation_id: str
    revision: int


def escalation_message(
    stored: StoredEscalation, tool: Tool | None, redact: Sequence[str], url: str
) -> Message:
    escalation, call = stored.escalation, stored.call.record
    # A value that an edit replaced may still be quoted in another argument.
    texts = (stored.call.arguments, stored.call.original_arguments or "{}")
    arguments, _, person = Redactor().redact(redact, *map(decode_stored, texts), call.on_behalf_of)
    money = None if call.amount_is_secret or (tool and tool.redacts_amount) else call.money
    title = f"A call by {call.agent} to {call.tool}" + (f" for {money}" if money else "")
    facts = [title, *([f"On behalf of: {person}"] if person else [])]
    facts += [f"Rules: {', '.join(call.rules)}"] if call.rules else []
    open_to_votes = escalation.pending and escalation.kind is not EscalationKind.OUTCOME_UNKNOWN
    void = why_void(call, tool) if open_to_votes else None

    parts = [_section(facts), _section(_lines_of(arguments))]
    parts.append(_section([*_standing(escalation, call), *([void] if void else [])]))
    blocks = [block for block, _ in parts]
    if any(cut for _, cut in parts):
        blocks.append(_section([_CUT])[0])
    blocks.append({"type": "section", "text": slack_link(url)})
    if open_to_votes:
        shown = Shown(call.project, escalation.id, escalation.revision)
        blocks += _controls(shown, may_approve=void is None)
    text = slack_text(title)[0]["text"]
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def _lines_of(arguments: Any) -> list[str]:
    """As JSON, so that no name or value can pass for another line of the message."""
    if not isinstance(arguments, dict) or not arguments:
        return [f"Arguments: {_json(arguments)}"]
    return [f"{_json(name)}: {_json(value)}" for name, value in arguments.items()]


def _standing(escalation: Escalation, call: CallRecord) -> Iterator[str]:
    if escalation.pending:
        yield _WAITING[escalation.kind]
    else:
        yield f"{escalation.state.capitalize()} by {escalation.decided_by}"
    if escalation.revision:
        yield f"Edited by an approver: this is revision {escalation.revision}"
    if escalation.votes:
        yield f"Votes: {', '.join(vote.by for vote in escalation.votes)}"
    if escalation.pending and escalation.kind is not EscalationKind.OUTCOME_UNKNOWN:
        for need in escalation.needs:
            if lacking := votes_lacking(need, escalation.votes):
                yield f"Needs {lacking} more from {need.group or 'any approver'}"
    outcome = call.envelope()
    failed = call.state is CallState.DONE and outcome.executed is Executed.NO
    if escalation.state is EscalationState.APPROVED and failed:
        yield f"A try to run it ended without effect ({outcome.status})"
    if escalation.state is EscalationState.RESOLVED:
        yield "It took effect" if call.succeeded else "It did not take effect"
        if call.contradicted:
            yield "Warning: it was resolved otherwise, and its tool has since shown that wrong"


def _section(lines: list[str]) -> tuple[Message, bool]:
    """The block, and whether it was cut. One long line cannot crowd out the others."""
    share = max(_ALL_LINES // len(lines), _SHORTEST_LINE)
    kept = [line if len(line) <= share else f"{line[:share]}…" for line in lines[:_ALL_LINES]]
    text, cut = slack_text("\n".join(map(_visible, kept)))
    return {"type": "section", "text": text}, cut or kept != lines


def _controls(shown: Shown, *, may_approve: bool) -> list[Message]:
    buttons = [(APPROVE, "primary")] * may_approve + [(DENY, "danger")]
    return [
        {
            "type": "input",
            "block_id": REASON,
            "optional": True,
            "label": slack_text("Reason")[0],
            "element": {"type": "plain_text_input", "action_id": REASON, "max_length": 500},
        },
        {
            "type": "actions",
            "elements": [
                {
                    "type": "button",
                    "action_id": action,
                    "style": style,
                    "text": slack_text(action.capitalize())[0],
                    "value": _json(shown),
                }
                for action, style in buttons
            ],
        },
    ]


def _visible(line: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _json(value: Any) -> str:
    return encode_json(value).decode()
