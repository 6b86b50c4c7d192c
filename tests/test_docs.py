"""The manual's examples are sound, and it names only what exists. tests/release runs the guides."""

import json
import re
import shlex

import click
import pytest
from ruamel.yaml import YAML

from gateway.cli import main
from gateway.settings import Settings
from policies.checks.runner import CHECKS
from policies.lifecycle.table import TABLE
from policies.state.calls import CallState
from tests.support.docs import PAGES, ROOT, blocks
from tool_registry.manifest_file import read_manifest

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(*languages):
    return [(page, text) for page in PAGES for kind, text in blocks(page) if kind in languages]


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_its_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)(.*?)\)", page.read_text("utf-8")):
        file, _, anchor = target.partition("#")
        linked = page.parent / file if file else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_every_command_shown_is_one_that_the_cli_takes():
    shell = "".join(text for _, text in examples("sh", "console")).replace("\\\n", "")
    lines = re.findall(
        r"(?:^|\$\(|^\$ |  )tiergate ((?:'[^'\n]*'|[^\n>)#'|])*)", shell, re.MULTILINE
    )

    assert len(lines) > 20
    for line in lines:
        command, words = main, shlex.split(line)
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        command.make_context(line, words)


def test_the_variables_are_all_listed_and_no_other_is_named():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    real = {name.upper() for name in Settings.model_fields}

    assert {name for name in real if f"`{name}`" not in manual} == set()
    assert set(re.findall(r"TIERGATE_([A-Z_]+)", manual)) <= real | {"URL", "TOKEN", "PROJECT"}


def test_the_json_examples_are_json():
    assert all(json.loads(text) for _, text in examples("json"))


async def test_the_gateway_takes_every_manifest_and_part_of_one(project, tmp_path):
    """As dry runs, so that nothing is ever sent to the hosts that they name."""
    for page, text in examples("yaml"):
        shown = YAML(typ="safe").load(text)
        if "existingSecret" in shown:
            shown = {part: shown[part] for part in ("tools", "policy") if part in shown}
        elif shown.keys().isdisjoint(("tools", "servers", "policy")):
            upstream = {key: shown.pop(key, None) for key in ("oauth", "sigv4")}
            upstream["url"] = project.upstream.url
            shown = {"tools": [{"name": "t", "tier": "financial", "upstream": upstream, **shown}]}
        # Only `serve --config` may declare a command.
        for server in shown.get("servers", {}).values():
            if server.pop("command", None):
                server.clear(), server.update(url=project.upstream.url)
        for tool in shown.get("tools", ()):
            tool["upstream"].pop("tls", None)  # Its variables would have to hold real certificates.
        (file := tmp_path / "manifest.json").write_text(json.dumps(shown))
        variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), project.upstream.url)

        manifest = read_manifest(file, variables)
        answer = await project.post("/v1/manifests?dry_run=true", project.admin, manifest)

        assert answer.code == 200, (page.relative_to(ROOT), answer)


def test_the_architecture_shows_the_table_and_the_checks_as_they_are():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    life, checks = page.split("## A call's life")[1].split("## Glossary")[0].split("## The checks")

    def rows(section):
        lines = [line for line in section.splitlines() if line.startswith("| `")]
        return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]

    assert rows(life) == [
        [event, *(moves.get(state, "") or "by outcome" * (state in moves) for state in CallState)]
        for event, moves in TABLE.items()
    ]
    assert [name for name, _ in rows(checks)] == [check.__name__ for check in CHECKS]
