"""Whom a Slack user stands for. A click earns an invitation, which a signed-in person accepts."""

import secrets
import time
from datetime import timedelta
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace
from sqlmodel import col, delete, func, select
from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.auth.authorization import authorize
from gateway.auth.tokens import Tokens
from gateway.ledger.tables import SlackInvitationRow, SlackLinkRow
from gateway.notifications.outbox import database_now
from gateway.operations.visit import Visit
from gateway.services import Services
from policies.access.principals import Role
from policies.values.errors import Forbidden, NotFound, Unauthenticated
from tool_registry.transactions import transaction

INVITATION_MINUTES = 10
_SPENT = "This link has expired or has been used. Press the button in Slack again for a new one"


class SlackUser(Struct, frozen=True):
    team_id: str
    id: str
    # Only for people to read: its owner can change it.
    name: str


async def visit_of(services: Services, project: str, user: SlackUser) -> Visit:
    """Raises `Unauthenticated` unless a link stands."""
    async with AsyncSession(services.engine) as session:
        link = await session.get(SlackLinkRow, (project, user.team_id, user.id))
        if link is None or link.expires_at <= await database_now(session):
            raise Unauthenticated("This Slack user is not linked")
    credential = _signer(services).verify(link.token)
    catalog = await authorize(services.registry, credential, Role.APPROVER)
    return Visit(services, credential, catalog)


async def invite(services: Services, project: str, user: SlackUser) -> str:
    """The code for that user's link to the console."""
    code = secrets.token_urlsafe(32)
    async with transaction(services.engine) as session:
        now = await database_now(session)
        lapsed = col(SlackInvitationRow.expires_at) <= now
        await session.exec(delete(SlackInvitationRow).where(lapsed))
        session.add(
            SlackInvitationRow(
                digest=_digest(code),
                project=project,
                team_id=user.team_id,
                user_id=user.id,
                user_name=user.name,
                expires_at=now + timedelta(minutes=INVITATION_MINUTES),
            )
        )
    return code


async def invitation(session: AsyncSession, project: str, code: str) -> SlackInvitationRow:
    row = await session.get(SlackInvitationRow, _digest(code))
    if row is None or row.expires_at <= await database_now(session):
        raise NotFound(_SPENT)
    if row.project != project:
        raise Forbidden(f"This link is for the project {row.project}; sign in to that one")
    return row


async def accept(visit: Visit, code: str) -> None:
    token, seconds = _lasting_token(visit)
    # A project's edits take turns, so of two uses at once the second finds nothing.
    async with visit.editing() as edit:
        asked = await invitation(edit.session, edit.project, code)
        user = {"project": asked.project, "team_id": asked.team_id, "user_id": asked.user_id}
        ends_at = await database_now(edit.session) + timedelta(seconds=seconds)
        link = SlackLinkRow(
            **user, user_name=asked.user_name, sub=edit.actor, token=token, expires_at=ends_at
        )
        await edit.session.merge(link)
        await edit.session.exec(delete(SlackInvitationRow).filter_by(**user))
        edit.audit("slack.linked", _target(link), name=link.user_name, expires_at=ends_at)


async def links_of(session: AsyncSession, visit: Visit) -> list[SlackLinkRow]:
    """Those that the visitor may undo: their own, or for an admin the project's."""
    query = select(SlackLinkRow).filter_by(project=visit.caller.project)
    if Role.ADMIN not in visit.caller.roles:
        query = query.filter_by(sub=visit.caller.sub)
    query = query.where(SlackLinkRow.expires_at > func.tiergate_now())
    return list(await session.exec(query.order_by(SlackLinkRow.sub, SlackLinkRow.user_id)))


async def unlink(visit: Visit, team_id: str, user_id: str) -> None:
    async with visit.stopping() as edit:
        for link in await links_of(edit.session, visit):
            if (link.team_id, link.user_id) == (team_id, user_id):
                await edit.session.delete(link)
                edit.audit("slack.unlinked", _target(link), sub=link.sub)
                return
    raise NotFound("There is no such link")


def _lasting_token(visit: Visit) -> tuple[str, float]:
    """It outlasts the session, and ends with the token that the session was made from, if any."""
    session, parent = visit.credential, None
    seconds = visit.services.settings.slack_link_days * 86400
    if session.parent_id is not None:
        ends_at = session.parent_expires_at or session.expires_at
        parent = replace(session, id=session.parent_id, expires_at=ends_at)
        seconds = min(seconds, ends_at - time.time())
    return _signer(visit.services).issue(visit.caller, seconds, parent=parent), seconds


def _signer(services: Services) -> Tokens:
    """Keys of their own, so that what is stored opens no other door."""
    return Tokens(services.settings.secret_keys, "slack links")


def _digest(code: str) -> str:
    return sha256(code.encode()).hexdigest()


def _target(link: SlackLinkRow) -> str:
    return f"{link.team_id}/{link.user_id}"
