"""A real Gitea, whose own OpenAPI document is imported unedited."""

import asyncio
import getpass
import subprocess

import pytest

from tests.peers import programs
from tests.support.gateway import answers_ok, eventually, free_port
from tool_registry.manifest_file import read_manifest

pytestmark = programs.installed
SETTINGS = """
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {home}/gitea.db
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


@pytest.fixture
async def gitea(tmp_path):
    """Its URL, and a token of its user `dev`."""
    port, user = free_port(), getpass.getuser()
    (tmp_path / "app.ini").write_text(SETTINGS.format(user=user, port=port, home=tmp_path))
    path = f"{programs.GITEA}:{programs.ENVIRONMENT['PATH']}"
    env = {"HOME": str(tmp_path), "USER": user, "PATH": path}
    command = [programs.GITEA / "gitea", "--config", tmp_path / "app.ini", "--work-path", tmp_path]
    url = f"http://127.0.0.1:{port}"
    async with programs.running(*command, "web", port=port, env=env):
        await eventually(lambda: answers_ok(f"{url}/api/v1/version"), 60)
        create = ["admin", "user", "create", "--username", "dev", "--email", "dev@example.com"]
        create += ["--random-password", "--must-change-password=false", "--access-token"]
        said = await asyncio.to_thread(
            subprocess.check_output, [*command, *create], env=env, text=True
        )
        yield url, said.partition("successfully created...")[2].split()[0]


async def test_an_agent_comments_on_an_issue_and_closes_it(project, gitea, terminal, tmp_path):
    url, token = gitea
    importing = ("import", "openapi", f"{url}/swagger.v1.json", "--base-url", f"{url}/api/v1")
    importing += ("--name", "gitea", "--header", "Authorization: token ${TOKEN}")
    manifest = tmp_path / "gitea.yaml"
    manifest.write_text(await asyncio.to_thread(terminal.output, *importing, TOKEN=token))
    document = read_manifest(manifest, {"TOKEN": token})
    await project.apply(**document)
    agent, repo = project.token("agent-1", "agent"), {"owner": "dev", "repo": "app"}

    async def call(tool, **arguments):
        answer = await project.call(tool, arguments, token=agent)
        assert answer["status"] == "ok", answer
        return answer

    await call("createCurrentUserRepo", name="app", auto_init=True)
    await call("issueCreateIssue", **repo, title="It is slow")
    issue = repo | {"index": 1}
    before = await call("issueGetComments", **issue)
    await call("issueCreateComment", **issue, body="Fixed.")
    after = await call("issueGetComments", **issue)
    closed = await call("issueEditIssue", **issue, state="closed")
    archive = await call("repoGetArchive", **repo, archive="main.zip")

    assert (before["result"], [each["body"] for each in after["result"]]) == ([], ["Fixed."])
    assert (after["headers"]["X-Total-Count"], closed["result"]["state"]) == ("1", "closed")
    assert archive["result"]["base64"].startswith("UEsD")
    tiers = {tool["name"]: tool["tier"] for tool in document["tools"]}
    gets = [t["name"] for t in document["tools"] if t["upstream"]["method"] == "GET"]
    assert {tiers[name] for name in gets if name.startswith(("issue", "notify"))} == {"read_only"}
    assert tiers["repoAddCollaborator"] == tiers["repoCreateHook"] == "admin"
