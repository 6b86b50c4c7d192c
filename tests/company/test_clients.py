"""The packages as they install, and a TypeScript client generated from the API's description."""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.helm.chart import run
from tests.peers import programs
from tests.support.docs import ROOT, blocks

UV = Path(sys.executable).with_name("uv")
CALL = "import tiergate; print(tiergate.Client().join_run('r').call('act', {}).status)"


def installed(folder, *what):
    """A new environment's programs, and how many packages it has."""
    run(UV, "venv", "--python", sys.executable, folder / "venv")
    own = ("--python", folder / "venv")
    run(UV, "pip", "install", *own, "--constraints", ROOT / "requirements.lock", *what)
    return folder / "venv/bin", len(json.loads(run(UV, "pip", "list", *own, "--format=json")))


def variables(project, gateway):
    return {"TIERGATE_URL": gateway.url, "TIERGATE_TOKEN": project.agent}


@pytest.fixture
def repository(tmp_path):
    """A git URL of the files as they are now."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if not name.startswith(("tests/", "docs/")) and (ROOT / name).exists():
            (copy := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy)
    git = ("git", "-C", tmp_path / "source", "-c", "user.name=test", "-c", "user.email=t@test")
    for command in (("init",), ("add", "."), ("commit", "-m", "Copy")):
        run(*git, *command, env={"PATH": os.environ["PATH"]})
    return f"git+file://{tmp_path}/source"


@pytest.mark.parametrize("source", ["checkout", "git", "wheel"])
async def test_the_client_alone_is_small_and_makes_a_call(
    project, gateway, tmp_path, repository, source
):
    await project.tool("act", "read_only")
    what = f"{repository}#subdirectory=client" if source == "git" else ROOT / "client"
    if source == "wheel":
        # By way of a source archive.
        run(UV, "build", what, "--out-dir", tmp_path)
        [what] = tmp_path.glob("*.whl")
    programs, count = installed(tmp_path, what)

    options = {"env": variables(project, gateway), "cwd": "/"}
    printed = await asyncio.to_thread(run, programs / "python", "-c", CALL, **options)

    assert (printed.strip(), count <= 12) == ("ok", True)


def test_the_root_still_gives_the_command_and_the_client(tmp_path, repository):
    programs, _ = installed(tmp_path, repository)

    assert "serve" in run(programs / "tiergate", "--help", cwd="/")
    assert "Client" in run(
        programs / "python", "-c", "import tiergate; print(dir(tiergate))", cwd="/"
    )


@programs.installed
async def test_the_guides_typescript_compiles_and_makes_a_call(project, gateway, tmp_path):
    await project.tool("demo_find_customer", "read_only")
    [code] = [text for kind, text in blocks(ROOT / "docs/client.md") if kind == "ts"]
    (tmp_path / "call.mts").write_text(code)
    (tmp_path / "node_modules").symlink_to(modules := programs.PEERS / "node_modules")
    (tmp_path / "globals.d.ts").write_text("declare const process: {env: Record<string, string>};")

    def node(*arguments):
        options = {"cwd": tmp_path, "env": programs.ENVIRONMENT | variables(project, gateway)}
        return asyncio.to_thread(run, programs.NODE, *arguments, **options)

    generator = modules / "openapi-typescript/bin/cli.js"
    await node(
        generator,
        f"{gateway.url}/openapi.json",
        "-o",
        "tiergate.d.ts",
        "--default-non-nullable=false",
        "--empty-objects-unknown",
    )
    strictly = (
        "--strict",
        "--module",
        "nodenext",
        "--target",
        "es2022",
        "--skipLibCheck",
        "--types",
        "openapi-fetch",
    )
    await node(modules / "typescript/bin/tsc", *strictly, "call.mts", "globals.d.ts")

    assert (await node("call.mjs")).startswith("ok")
