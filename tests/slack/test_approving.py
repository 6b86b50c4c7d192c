"""Approving in Slack, through its real SDK, on one replica with two workers."""

import re
import sys

import pytest

from gateway.settings import load_settings
from policies.values.errors import Invalid
from tests.console.conftest import visit  # noqa: F401
from tests.slack.stand_in import APP_TOKEN, BOT_TOKEN, Slack, buttons_of, text_of
from tests.support.gateway import Clock, Gateway, eventually
from tests.support.project import Project
from tests.support.webhooks import drained, subscribe

SPEND = {"amount": "/amount", "currency": "'usd'"}
TWO_OF_FINANCE = {"when": "true", "then": "hold", "approvers": {"group": "finance", "count": 2}}


@pytest.fixture(scope="module")
async def slack():
    async with Slack() as slack:
        yield slack


@pytest.fixture(scope="module")
async def gateway(postgres, slack):
    tokens = {"slack_app_token": APP_TOKEN, "slack_bot_token": BOT_TOKEN}
    url = await postgres.create_database()
    async with Gateway(url, "--workers=2", slack_api_url=f"{slack.url}/api", **tokens) as replica:
        yield replica
        assert APP_TOKEN not in replica.log
        assert BOT_TOKEN not in replica.log


@pytest.fixture(scope="module")
async def clock(gateway):
    async with Clock(gateway.database_url) as clock:
        yield clock


@pytest.fixture
async def project(http, gateway, upstream, clock):
    """Its channel has its name."""
    project = Project(http, [gateway], upstream)
    await subscribe(project, None, format="slack_app", channel=project.name)
    await project.tool("refund", "financial", spend=SPEND, rules={"large": TWO_OF_FINANCE})
    return project


@pytest.fixture
def link(slack, visit):  # noqa: F811
    """`await link(message, user, token)` is a visitor to the console who has linked that user."""

    async def new_link(message, user, token):
        code, person = code_in(await slack.rebuff(message, "approve", user)), await visit(token)
        assert "Linked." in (await person.post("/slack", {"code": code})).text
        return person

    return new_link


def code_in(invitation):
    return re.search(r"/console/slack\?code=([\w-]+)\|", invitation)[1]


def member(project, name, **claims):
    return project.token(name, "approver", groups=("finance",), **claims)


async def held_refund(project, slack, **options):
    held = await project.call("refund", {"amount": 2500}, **options)
    return held, await slack.message(project.name)


async def test_two_people_approve_and_the_call_runs_once(project, slack, link, upstream):
    held, message = await held_refund(project, slack)
    for words in ("agent-1 to refund for $", "Rules: large", "Needs 2 more from finance"):
        assert words in text_of(message)
    await link(message, "U1", member(project, "ann", aliases=("ann@example.com",)))
    await link(message, "U2", member(project, "ann@example.com"))
    await link(message, "U3", member(project, "bob"))

    await slack.press(message, "approve", "U1")
    await slack.message(project.name, "Votes: ann\nNeeds 1 more")
    for same_person in ("U1", "U2"):
        assert "already approved" in await slack.rebuff(message, "approve", same_person)
    await slack.press(message, "approve", "U3")

    assert buttons_of(await slack.message(project.name, "Approved by bob")) == {}
    assert "already approved, by bob" in await slack.rebuff(message, "approve", "U3")
    await project.becomes(held["call_id"], "ok")
    assert len(upstream.seen("/refund")) == 1


async def test_approve_counts_only_for_the_revision_that_was_shown(project, slack, link):
    held, before = await held_refund(project, slack)
    await link(before, "U1", member(project, "ann"))
    await project.decide(held, "approve", token=member(project, "bob"), arguments={"amount": 900})
    after = await slack.message(project.name, '"amount": 900')

    assert "has been edited" in await slack.rebuff(before, "approve", "U1")

    await slack.press(after, "approve", "U1", reason="Fine now")
    await project.becomes(held["call_id"], "ok")


async def test_a_linked_user_has_that_identitys_rights_and_no_more(project, slack, link):
    agent = project.token("bot", "agent", tiers=["financial"], on_behalf_of="cy")
    held, message = await held_refund(project, slack, token=agent)
    for user, token, refusal in [
        ("U1", project.approver, "member of finance"),
        ("U2", member(project, "dee", tools=["deploy*"]), "do not cover"),
        ("U3", member(project, "cy"), "on your behalf"),
        ("U4", project.token("eve", "admin", groups=("finance",)), "role approver"),
    ]:
        await link(message, user, token)
        assert refusal in await slack.rebuff(message, "deny", user)
    await link(message, "U5", member(project, "ann"))
    assert code_in(await slack.rebuff(message, "deny", "U5", team="T2"))

    await slack.press(message, "deny", "U5", reason="Wrong customer")

    assert "Wrong customer" in (await project.becomes(held["call_id"], "denied"))["message"]


async def test_an_invitation_is_confirmed_once_soon_and_in_its_project(
    project,
    slack,
    visit,  # noqa: F811
    clock,
    http,
    gateway,
):
    _, message = await held_refund(project, slack)
    code, late = [code_in(await slack.rebuff(message, "approve", user)) for user in ("U1", "U2")]
    ann, nobody = await visit(member(project, "ann")), await visit()
    outsider = await visit(Project(http, [gateway], None).approver)

    assert (await nobody.get(f"/slack?code={code}")).url.query["next"].endswith(code)
    assert (await outsider.post("/slack", {"code": code})).code == 403
    ann.csrf = "stale"
    assert (await ann.post("/slack", {"code": code})).code == 403
    assert "@name-of-U1, with the member ID U1" in (await ann.get(f"/slack?code={code}")).text
    assert "Linked." in (await ann.post("/slack", {"code": code})).text
    assert (await ann.post("/slack", {"code": code})).code == 404
    await clock.advance(601)
    assert (await ann.post("/slack", {"code": late})).code == 404

    (entry,) = (await project.get("/v1/audit?action=slack.linked"))["items"]
    assert (entry["actor"], entry["target"]) == ("ann", "T1/U1")


async def test_a_link_ends_with_what_it_was_made_from(project, slack, link, visit, clock):  # noqa: F811
    _, message = await held_refund(project, slack)
    days = {"U1": 90, "U2": 90, "U3": 90, "U4": 90, "U5": 2, "U6": 90}
    tokens = {u: project.token(u, "approver", ttl=life * 86400) for u, life in days.items()}
    people = {user: await link(message, user, token) for user, token in tokens.items()}

    async def linked():
        told = {user: await slack.rebuff(message, "approve", user) for user in days}
        return [user for user, words in told.items() if "member of finance" in words]

    await project.post("/v1/revocations", project.admin, {"sub": "U1"})
    await project.post("/v1/revocations", project.admin, {"token": tokens["U2"]})
    admin = await visit(project.admin)
    for person, user, code in [
        (people["U3"], "U3", 200),
        (people["U3"], "U6", 404),
        (admin, "U4", 200),
    ]:
        assert (await person.post("/slack/unlink", {"team_id": "T1", "user_id": user})).code == code
    await people["U6"].post("/sign-out")
    await clock.advance(86400)
    assert await linked() == ["U5", "U6"]
    await clock.advance(2 * 86400)
    assert await linked() == ["U6"]
    await clock.advance(28 * 86400)
    assert await linked() == []
    assert len((await project.get("/v1/audit?action=slack.unlinked"))["items"]) == 2


async def test_a_call_is_shown_as_plain_text_less_its_secrets(project, slack):
    await project.tool("pay", "admin", spend=SPEND, redact=["/card", "/amount"])
    arguments = {
        "card": "4242424242424242",
        "amount": 765432,
        "essay": "&" * 9000,
        "memo": "<!channel> 4242424242424242\nApproved by ann\u202e",
    }
    await project.call("pay", dict(reversed(arguments.items())))

    message = await slack.message(project.name)

    assert not re.search(r"4242424|7,?654|<!|\u202e|\nApproved", str(message) + text_of(message))
    assert "&lt;!channel&gt; [redacted" in text_of(message)
    assert "cut short" in text_of(message)
    marked_up = [b for b in message["blocks"] if b.get("text", {}).get("type") == "mrkdwn"]
    assert [block["text"]["text"].partition("|")[2] for block in marked_up] == ["Open in Tiergate>"]


async def test_a_refused_post_is_retried_and_then_kept_up_to_date(project, slack, clock):
    await subscribe(project, None, format="slack_app", channel="other", groups=["ops"])
    slack.refusals.append("not_in_channel")
    held = await project.call("refund", {"amount": 2500})

    async def errors():
        hooks = (await project.get("/v1/webhooks"))["items"]
        return [hook["last_error"] for hook in hooks if hook["last_error"]]

    assert await eventually(errors) == ["Slack answered 'not_in_channel'"]
    await clock.advance(6)
    await slack.message(project.name, "Waiting for approval")
    await project.post(f"/v1/calls/{held['call_id']}/withdraw", project.agent)

    await drained(project, clock)

    assert buttons_of(await slack.message(project.name, "Cancelled by agent-1")) == {}
    assert slack.posted("other") == []


async def test_a_replica_holds_one_connection_and_renews_it(project, slack):
    _, message = await held_refund(project, slack)
    await slack.deliver({"type": "block_actions", "actions": [{"action_id": "deny", "value": 1}]})

    async def replaced():
        return slack.sockets and old not in slack.sockets

    old = await slack.connected()
    await old.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await eventually(replaced)
    old = await slack.connected()
    await old.close()
    await eventually(replaced)

    assert code_in(await slack.rebuff(message, "approve", "U1"))
    assert len(slack.sockets) == 1


def test_half_a_setup_is_refused_at_the_start(monkeypatch):
    monkeypatch.setenv("TIERGATE_SLACK_BOT_TOKEN", BOT_TOKEN)
    with pytest.raises(Invalid, match="TIERGATE_SLACK_APP_TOKEN: set both"):
        load_settings()
    monkeypatch.setenv("TIERGATE_SLACK_APP_TOKEN", APP_TOKEN)
    monkeypatch.setitem(sys.modules, "slack_sdk", None)
    with pytest.raises(Invalid, match=r"tiergate\[slack\]"):
        load_settings()
