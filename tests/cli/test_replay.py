"""`tiergate replay`, on files as people make them."""

import gzip
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

SEARCH = {"tool": "search", "tier": "read_only", "arguments": {"q": "Zoë"}, "result": "none"}
PAY = {"tool": "pay", "tier": "financial", "arguments": {"amount": 500}, "result": {"ok": True}}
STUCK = {"id": "stuck", "calls": [SEARCH] * 8}
HEALTHY = {"id": "healthy", "calls": [SEARCH | {"result": f"page {c}"} for c in "abcdefgh"]}
NOTHING = dict.fromkeys(("loop_stop", "first_warning", "budget_stop", "kind", "severity"))
NOTHING["duplicates"] = []


def twice(tool, tier="mutation", **fields):
    """The same write twice, each answered in other words."""
    call = {"tool": tool, "tier": tier, "arguments": {"target": "next"}, **fields}
    return {"id": tool, "calls": [call | {"result": shown} for shown in ("Kettles", "Toasters")]}


def lines(*runs):
    return "".join(json.dumps(run, ensure_ascii=False) + "\n" for run in runs).encode()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="runs.jsonl"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


@pytest.fixture
def verdicts(terminal):
    def replay(*arguments):
        result = terminal.run("replay", *arguments, "--json")
        assert (result.exit_code, result.stderr) == (0, "")
        return [json.loads(line) for line in result.stdout.splitlines()]

    return replay


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("runs.jsonl", bytes),
        ("runs.jsonl.gz", gzip.compress),
        ("from Windows.jsonl", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")),
        ("spaced.jsonl", lambda text: text.replace(b"\n", b"\n \n").strip()),
    ],
)
def test_each_run_gets_a_line_however_the_file_was_saved(saved, verdicts, name, change):
    stuck, healthy = verdicts(saved(change(lines(STUCK, HEALTHY)), name))

    assert healthy == {"id": "healthy", **NOTHING}
    assert (stuck["id"], stuck["kind"], stuck["severity"]) == ("stuck", "repeat", "high")
    assert 0 < stuck["first_warning"] < stuck["loop_stop"]


def test_calls_are_read_as_other_programs_write_them(saved, verdicts):
    theirs = SEARCH | {"tier": "Read-Only", "arguments": '{"q": "Zoë"}', "model": "any"}
    timed = [theirs | {"at": f"2026-01-31T09:30:0{n}Z"} for n in range(8)]

    ours, other = verdicts(saved(lines(STUCK, {"id": 7, "label": "loop", "calls": timed})))

    assert other == ours | {"id": 7}


def test_times_tell_a_poll_from_a_loop(saved, verdicts):
    poll = {"id": "poll", "calls": [SEARCH | {"at": 30.5 * n} for n in range(8)]}

    assert verdicts(saved(lines(poll))) == [{"id": "poll", **NOTHING}]


def test_a_call_is_decided_without_its_result(saved, verdicts):
    [stuck] = verdicts(saved(lines(STUCK)))
    lucky = [*[SEARCH] * stuck["loop_stop"], SEARCH | {"result": "found at last"}]

    assert verdicts(saved(lines(STUCK | {"calls": lucky}))) == [stuck]


def test_approvals_are_granted_and_budgets_hide_no_loop(saved, verdicts):
    policy = saved(b"profiles: {default: {max_calls: 1}}", "policy.yaml")

    [verdict] = verdicts(saved(lines({"id": "pay", "calls": [PAY] * 3})), "--policy", policy)

    assert (verdict["budget_stop"], verdict["loop_stop"]) == (1, 2)
    assert (verdict["kind"], verdict["severity"]) == ("side_effect_repeat", "critical")


@pytest.mark.parametrize(
    ("policy", "field", "index"),
    [
        ('{"loops": {"max_repeats": 2}}', "loop_stop", 2),
        ("tiers: {read-only: {max_calls_per_run: 3}}", "budget_stop", 3),
        ("\ufeff# Zoë's\r\n\r\nloops:\r\n  max_repeats: 2\r\n", "loop_stop", 2),
        ("name: shop\npolicy: {loops: {max_repeats: 2}}", "loop_stop", 2),
        ("tools: [{name: search, polling: true, upstream: {url: '${UNSET}'}}]", "loop_stop", None),
    ],
)
def test_a_policy_is_a_patch_or_a_manifest(saved, verdicts, policy, field, index):
    [verdict] = verdicts(saved(lines(STUCK)), "--policy", saved(policy.encode(), "policy.yaml"))

    assert verdict[field] == index


@pytest.mark.parametrize(
    ("policy", "named"),
    [("loops: {max_repeat: 2}", "max_repeat"), ("tools: [{name: a, tier: read}]", "tools[0]")],
)
def test_a_wrong_policy_is_named(terminal, saved, policy, named):
    error = terminal.error("replay", saved(b""), "--policy", saved(policy.encode(), "new.yaml"))

    assert ("new.yaml" in error, named in error) == (True, True)


def test_duplicates_are_listed_by_their_indexes(saved, verdicts):
    row = {"tool": "append_row", "tier": "mutation", "result": "added"}
    first, second = (row | {"arguments": {"name": name}} for name in ("Ann", "Bo"))

    [verdict] = verdicts(saved(lines({"id": "rows", "calls": [first, first, second, second]})))

    assert (verdict["duplicates"], verdict["loop_stop"]) == ([1, 3], None)


@pytest.mark.parametrize(
    ("tool", "tier", "duplicates"),
    [
        *((tool, "mutation", []) for tool in ("browser_click", "press_key", "bash")),
        ("append_row", "mutation", [1]),
        *(("browser_click", tier, [1]) for tier in ("communication", "financial", "admin")),
    ],
)
def test_only_a_mutation_is_inferred_to_be_repeatable(saved, verdicts, tool, tier, duplicates):
    [verdict] = verdicts(saved(lines(twice(tool, tier))))

    assert (verdict["duplicates"], verdict["loop_stop"]) == (duplicates, None)


@pytest.mark.parametrize(
    ("tool", "recorded", "declared", "duplicates"),
    [
        ("advance", None, None, [1]),
        ("advance", True, None, []),
        ("browser_click", False, None, [1]),
        ("advance", None, {"repeatable": True}, []),
        ("browser_click", None, {"repeatable": False}, [1]),
        ("advance", True, {"repeatable": False}, [1]),
        ("advance", None, {"input_schema": {"properties": {"command": {}}}}, []),
        ("browser_click", None, {"policy": {"dedupe": "strict"}}, [1]),
    ],
)
def test_a_manifest_or_else_the_recording_says_what_is_repeatable(
    saved, verdicts, tool, recorded, declared, duplicates
):
    run = twice(tool, tiergate={"repeatable": recorded})
    manifest = {"tools": [{"name": tool, **declared}] if declared else []}

    [verdict] = verdicts(saved(lines(run)), "--policy", saved(lines(manifest), "tools.json"))

    assert verdict["duplicates"] == duplicates


def test_a_repeatable_step_that_changes_nothing_is_a_loop_and_no_duplicate(saved, verdicts):
    click = twice("browser_click")["calls"][0]

    [verdict] = verdicts(saved(lines({"id": "dead", "calls": [click] * 12})))

    assert (verdict["duplicates"], verdict["severity"]) == ([], "high")
    assert 0 < verdict["first_warning"] < verdict["loop_stop"]


def test_people_get_the_runs_that_stand_out_and_a_tally(terminal, saved):
    printed = terminal.output("replay", saved(lines(STUCK | {"id": "a\x1b[2J"}, HEALTHY)))

    finding, tally = printed.splitlines()
    assert finding.startswith("a\\u001b[2J: warned at call")
    assert tally.startswith("Runs: 2. Calls: 16. Stopped as loops: 1.")


@pytest.mark.parametrize(
    ("record", "named"),
    [
        (b'{"id": "cut", "calls": [', "not valid JSON"),
        (b'{"id": "caf\xe9", "calls": []}', "UTF-8"),
        (b"[]", "object"),
        (json.dumps([HEALTHY], indent=2).encode(), "each line holds one whole run"),
        (b'{"id": "x", "calls": [{}], "calls": []}', "'calls' is given twice"),
        (lines({"id": "x"}), "calls"),
        (lines({"id": "x", "calls": [SEARCH, SEARCH | {"tier": "read"}]}), "calls[1]"),
        (lines({"id": "x", "calls": [SEARCH | {"arguments": "[1]"}]}), "arguments"),
        (lines({"id": "x", "calls": [SEARCH | {"at": "31/01/2026"}]}), "`at`"),
        (lines({"id": "x", "calls": [SEARCH | {"at": 1769851800000}]}), "milliseconds"),
    ],
)
def test_a_bad_record_is_named_by_its_line(terminal, saved, record, named):
    error = terminal.error("replay", saved(lines(HEALTHY) + b"\n" + record), "--json")

    assert ("runs.jsonl, line 3" in error, named in error) == (True, True)


def test_a_file_that_cannot_be_read_gets_one_line(terminal, saved, tmp_path):
    cut = saved(gzip.compress(lines(STUCK, HEALTHY))[:-20], "cut.jsonl.gz")

    assert "cut.jsonl.gz" in terminal.error("replay", cut)
    assert "Cannot read" in terminal.error("replay", tmp_path / "missing.jsonl")


def test_a_run_is_answered_before_the_next_is_written():
    command = [sys.executable, "-m", "gateway", "replay", "-", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for run in (STUCK, HEALTHY):
            process.stdin.write(lines(run))
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == run["id"]


def test_progress_goes_to_a_terminal_and_stays_out_of_the_output(saved):
    screen, device = pty.openpty()
    command = [sys.executable, "-m", "gateway", "replay", saved(lines(STUCK)), "--json"]
    environ, shown = os.environ | {"TERM": "xterm"}, b""

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=device, env=environ) as process:
        os.close(device)
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as reader:
            while chunk := reader.read(4096):
                shown += chunk
        assert json.loads(process.stdout.read())["id"] == "stuck"

    assert b"Replaying" in shown


def test_the_summary_of_a_single_run_is_in_numbers(terminal, tmp_path):
    (tmp_path / "one.jsonl").write_text('{"id": "a", "calls": []}\n')

    assert "Stopped as loops: 0. Only warned: 0." in terminal.output(
        "replay", tmp_path / "one.jsonl"
    )
