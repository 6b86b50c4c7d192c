"""Release 0.1.0's own tests, and so its client, against today's gateway."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.releases import ROOT, NoSuchHistory, source_of

# Each test that fails, with how its row in docs/upgrading.md begins.
DIFFERENCES = {
    "test_twins_are_compared_by_exact_value": "A `strict` call again",
    "test_an_approved_outcome_waits_until_its_tool_is_used_again": "A call that the agent was told",
    "test_refusals_that_a_replay_cannot_see_stay_out_of_its_loops": "Ten calls in a row",
    "test_progress_clears_the_record": "A run's `reason`",
    "test_a_decision_leaves_another_cause_of_the_pause_in_place": "A run's `reason`",
    "test_a_refused_mcp_client_finds_the_provider": "The challenge in a 401",
    "test_an_output_schema_is_shown_only_where_a_client_can_use_it": "An MCP tool's output schema",
    # These go through every route that the gateway lists, and know nothing of the new ones.
    "test_every_route_wants_a_token": "Routes",
    "test_a_role_passes_only_the_guards_of_its_own_routes": "Routes",
    "test_a_revoked_token_is_refused_on_every_route_and_replica": "Routes",
}


def test_they_differ_only_as_the_upgrade_page_says():
    try:
        with source_of("0.1.0") as folder:
            support = folder / "tests/support/gateway.py"
            started = "env=environment, stdout=log"
            text = support.read_text()
            assert started in text
            support.write_text(text.replace(started, f"cwd={str(ROOT)!r}, {started}"))
            suites = ("tests/acceptance", "tests/client", "tests/mcp")
            options = ("-n3", "--dist=loadfile", "--tb=short", "--junitxml=report.xml")
            command = [sys.executable, "-m", "pytest", *suites, *options]
            subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL)
            cases = ElementTree.parse(folder / "report.xml").findall(".//testcase")
    except NoSuchHistory as missing:
        pytest.skip(str(missing))

    failures = {
        case.get("name").partition("[")[0]: failure.text
        for case in cases
        for failure in (*case.iter("failure"), *case.iter("error"))
    }
    page = (ROOT / "docs/upgrading.md").read_text()
    assert len(cases) > 500
    # Only these are shown in full, so that the expected ones do not bury them.
    unexpected = [f"{name}\n{text}" for name, text in failures.items() if name not in DIFFERENCES]
    assert not unexpected, "\n\n".join(unexpected)
    assert failures.keys() == DIFFERENCES.keys()
    assert [row for row in DIFFERENCES.values() if f"| {row}" not in page] == []
