"""A press of Approve or Deny. The operation judges it, as it does for the API and the console."""

from typing import Any

import msgspec
import structlog

from gateway.ledger.errors import OUTAGES
from gateway.notifications.formats import slack_text
from gateway.notifications.slack_message import APPROVE, DENY, REASON, Shown
from gateway.operations.decisions import Approve, Deny, decide
from gateway.services import Services, base_url
from gateway.slack import links
from gateway.slack.links import SlackUser
from policies.values.documents import parse
from policies.values.errors import Refused, Unauthenticated
from policies.values.json_values import MISSING, resolve_pointer

_NO_REASON = "Denied in Slack, with no reason given."
log = structlog.get_logger()


class Click(msgspec.Struct, frozen=True):
    user: SlackUser
    channel: str
    action: str
    shown: Shown
    reason: str | None


def read_click(payload: dict[str, Any]) -> Click | None:
    """None for whatever else Slack sends."""

    def at(*pointers: str) -> Any:
        found = (resolve_pointer(payload, pointer) for pointer in pointers)
        return next((value for value in found if value is not MISSING and value), None)

    if at("/type") != "block_actions" or at("/actions/0/action_id") not in (APPROVE, DENY):
        return None
    try:
        fields = {
            "user": {
                "team_id": at("/user/team_id", "/team/id"),
                "id": at("/user/id"),
                "name": at("/user/username", "/user/name", "/user/id"),
            },
            "channel": at("/channel/id", "/container/channel_id"),
            "action": at("/actions/0/action_id"),
            "shown": msgspec.json.decode(str(at("/actions/0/value"))),
            "reason": at(f"/state/values/{REASON}/{REASON}/value"),
        }
        return msgspec.convert(fields, Click)
    except msgspec.DecodeError as error:
        log.warning("slack click unreadable", cause=str(error))
        return None


async def answer(services: Services, click: Click) -> dict[str, Any] | None:
    """A message for the clicker alone. A decision needs none, as the escalation's will change."""
    try:
        return await _act(services, click)
    except Refused as refusal:
        return _plain(f"Nothing was done. {refusal}.")
    except OUTAGES:
        return _plain("Tiergate cannot reach its database. If the message stays, press again.")


async def _act(services: Services, click: Click) -> dict[str, Any] | None:
    try:
        visit = await links.visit_of(services, click.shown.project, click.user)
    except Unauthenticated:
        code = await links.invite(services, click.shown.project, click.user)
        url = f"{base_url(services.settings)}/console/slack?code={code}"
        return {
            "text": f"Nothing was done yet. <{url}|Link your Slack user to Tiergate>, and then "
            f"press again. The link works once, for {links.INVITATION_MINUTES} minutes."
        }
    reason = (click.reason or "").strip() or None
    asked: Approve | Deny
    if click.action == APPROVE:
        asked = parse({"reason": reason, "revision": click.shown.revision}, Approve)
    else:
        asked = parse({"reason": reason or _NO_REASON}, Deny)
    await decide(visit, click.shown.escalation_id, asked)
    return None


def _plain(words: str) -> dict[str, Any]:
    """A refusal can quote names that others chose."""
    text = slack_text(words)[0]
    return {"text": text["text"], "blocks": [{"type": "section", "text": text}]}
