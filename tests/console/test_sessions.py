"""Signing in and out, roles, projects, and requests from other sites."""

import asyncio
from base64 import urlsafe_b64decode

from yarl import URL

from gateway.console.links import one_time_link
from gateway.database.connection import connect
from gateway.settings import Settings
from policies.access.principals import Principal, Role
from tests.support.gateway import SECRET_KEY
from tests.support.project import Project


def signed_out(page):
    return page.url.path == "/console/sign-in"


def session_token(visitor):
    (cookie,) = visitor.session.cookie_jar
    return urlsafe_b64decode(cookie.value + "==").decode()


async def test_signing_in_returns_to_the_page_asked_for_on_any_replica(project, visit, replicas):
    visitor = await visit()

    asked = await visitor.get("/runs?state=paused")
    form = {"token": project.approver, "next": asked.url.query["next"]}
    landed = await visitor.post("/sign-in", form)

    assert signed_out(asked)
    assert landed.url.path_qs == "/console/runs?state=paused"
    assert "approver-1" in (await visitor.get(via=replicas[1])).text


async def test_signing_in_leads_nowhere_but_the_console(project, visit):
    visitor = await visit()
    for target in ("//a.invalid", "https://a.invalid/console", "/\\a.invalid", "/console\n/x"):
        form = {"token": project.approver, "next": target}
        answer = await visitor.post("/sign-in", form, allow_redirects=False)
        assert answer.headers["location"] == "/console"


async def test_a_bad_token_or_an_agents_signs_nobody_in(project, visit):
    visitor = await visit()

    bad = await visitor.post("/sign-in", {"token": "nonsense"})
    agents = await visitor.post("/sign-in", {"token": project.agent})

    assert (bad.code, agents.code) == (401, 403)
    assert "the token has: agent" in agents.text
    assert signed_out(await visitor.get())


async def test_a_session_is_no_token(project, visit):
    await project.open_run()
    session = session_token(await visit(project.host))

    assert (await project.post("/v1/runs/run-1/tokens", session)).code == 401
    assert (await (await visit()).post("/sign-in", {"token": session})).code == 401


async def test_a_session_ends_when_its_token_is_revoked(project, visit):
    visitor = await visit(project.approver)

    await project.post("/v1/revocations", project.admin, {"token": project.approver})

    assert signed_out(await visitor.get())


async def test_signing_out_revokes_the_session_and_spares_the_token(project, visit):
    visitor = await visit(project.approver)
    copied = {"Cookie": "; ".join(f"{c.key}={c.value}" for c in visitor.session.cookie_jar)}
    assert not signed_out(await (await visit()).get(headers=copied))

    assert signed_out(await visitor.post("/sign-out"))

    assert signed_out(await (await visit()).get(headers=copied))
    assert (await project.get("/v1/runs", project.approver)).code == 200


async def test_a_link_signs_in_once_however_many_replicas_get_it(project, visit, replicas):
    person = Principal(sub="oncall", roles=frozenset({Role.APPROVER}), project=project.name)
    link = URL(one_time_link(Settings(secret_key=SECRET_KEY), replicas[0].url, person))
    visitors = [await visit() for _ in range(4)]
    code = link.query["code"]

    preview = await visitors[0].get(link.path_qs.removeprefix("/console"))
    assert (await project.get("/v1/runs", code)).code == 401
    assert (await visitors[0].post("/sign-in/link", {"code": project.approver})).code == 401
    pages = await asyncio.gather(
        *(
            visitor.post("/sign-in/link", {"code": code}, via=replicas[n % 2])
            for n, visitor in enumerate(visitors)
        )
    )

    assert preview.buttons == ["Open the console"]
    assert sorted(page.code for page in pages) == [200, 401, 401, 401]


async def test_pages_and_cookies_carry_their_safeguards(project, visit):
    visitor, form = await visit(project.approver), {"token": project.approver}

    for page in (await visitor.get(), await visitor.get("/runs/none")):
        policy = page.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert page.headers["cache-control"] == "no-store"
    plain, secure = [
        (await visitor.post("/sign-in", form, headers=headers, allow_redirects=False)).headers
        for headers in ({}, {"X-Forwarded-Proto": "https"})
    ]
    assert {"HttpOnly", "SameSite=lax"} <= set(plain["set-cookie"].split("; "))
    assert secure["set-cookie"].startswith("__Host-")
    assert {"HttpOnly", "Secure", "Path=/"} <= set(secure["set-cookie"].split("; "))


async def test_only_the_consoles_own_form_decides(project, visit, hold):
    approve = f"/escalations/{await hold()}/approve"
    visitor, other = await visit(project.approver), await visit(project.approver)

    refused = [
        await visitor.post(approve, headers={"Sec-Fetch-Site": "same-site"}),
        await visitor.post(approve, headers={"Origin": "http://a.invalid"}),
        await visitor.post(approve, headers={"Origin": "null"}),
        await visitor.post(
            "/sign-in", {"token": project.admin}, headers={"Sec-Fetch-Site": "cross-site"}
        ),
    ]
    for visitor.csrf in ("", other.csrf):
        refused.append(await visitor.post(approve))

    assert [page.code for page in refused] == [403] * 6
    assert (await visitor.get(f"{approve}?csrf={visitor.csrf}")).code == 405
    assert len(await project.escalations()) == 1
    await visitor.post(approve, headers={"Origin": visitor.url})
    assert await project.escalations() == []


async def test_each_role_gets_the_pages_that_the_api_gives_it(project, visit, hold):
    escalation = f"/escalations/{await hold()}"
    for_hosts = {"/runs", "/runs/run-1", "/runs/run-1/export"}
    for_approvers = for_hosts | {escalation, "/overview"}
    every = for_approvers | {"/tools", "/tools/refund", "/policy", "/audit", "/audit/export"}

    for token, allowed in (
        (project.host, for_hosts),
        (project.approver, for_approvers),
        (project.admin, every),
    ):
        visitor = await visit(token)
        codes = {path: (await visitor.get(path)).code for path in every}
        assert codes == {path: 200 if path in allowed else 403 for path in every}
        assert (escalation in (await visitor.get()).html) == (escalation in allowed)
    nobody = await visit()
    assert all([signed_out(await nobody.get(path)) for path in every])


async def test_what_a_role_cannot_do_is_neither_offered_nor_done(project, visit, hold):
    escalation_id = await hold()
    path = f"/escalations/{escalation_id}"
    approver, admin = await visit(project.approver), await visit(project.admin)

    assert (await approver.get(path)).buttons[1:] == ["Deny", "Approve", "Kill the run"]
    assert (await admin.get(path)).buttons[1:] == ["Kill the run", "Quarantine the tool"]
    assert (await admin.post(f"{path}/approve")).code == 403
    assert (await admin.post("/deny", {"id": escalation_id, "reason": "No."})).code == 403
    assert (
        await approver.post("/switches/disable", {"kind": "tool", "name": "refund"})
    ).code == 403


async def test_nobody_decides_a_call_made_on_their_behalf(project, visit, hold):
    agent = project.token("agent-1", "agent", tiers=["financial"], on_behalf_of="approver-1")
    escalation_id = await hold(token=agent)
    visitor = await visit(project.approver)

    page = await visitor.get(f"/escalations/{escalation_id}")
    approval = await visitor.post(f"/escalations/{escalation_id}/approve")
    denial = await visitor.post("/deny", {"id": escalation_id, "reason": "No."})

    assert "Approve" not in page.buttons
    assert approval.code == 403
    assert "Denied 0 calls" in denial.text
    assert 'name="id"' not in denial.html
    assert len(await project.escalations()) == 1


async def test_another_project_sees_and_changes_nothing(project, visit, hold, http, replicas):
    escalation_id = await hold()
    (held,) = await project.escalations()
    stranger = await visit(Project(http, replicas, None).token("oncall", "approver", "admin"))

    for path in ("/runs/run-1", "/runs/run-1/export", "/tools/refund", f"/calls/{held['call_id']}"):
        assert (await stranger.get(path)).code == 404
    assert (await stranger.get(f"/escalations/{escalation_id}")).code == 404
    for path in (f"/escalations/{escalation_id}/approve", "/runs/run-1/kill"):
        assert (await stranger.post(path)).code == 404
    await stranger.post("/deny", {"id": escalation_id, "reason": "No."})
    for path, empty in {
        "": "Nothing is waiting",
        "/runs": "No runs yet",
        "/overview": "Runs opened0",
        "/tools": "No tools yet",
        "/audit": "Nothing has been recorded yet",
    }.items():
        assert empty in (await stranger.get(path)).text
    assert await project.escalations() == [held]


async def test_a_revoked_session_is_forgotten_long_after_it_would_have_ended(
    project, visit, gateway
):
    await project.post("/v1/revocations", project.admin, {"jti": "for-good"})
    await (await visit(project.approver)).post("/sign-out")
    connection = await connect(gateway.database_url)
    aged = "UPDATE revocations SET expires_at = expires_at - interval '2 days' WHERE project = $1"
    await connection.execute(aged, project.name)
    await connection.close()
    assert len((await project.get("/v1/revocations"))["items"]) == 2

    await project.post("/v1/revocations", project.admin, {"jti": "another"})

    kept = (await project.get("/v1/revocations"))["items"]
    assert [each["value"] for each in kept] == ["another", "for-good"]
