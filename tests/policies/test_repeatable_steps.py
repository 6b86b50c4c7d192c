"""Clicks, keys and commands are judged by what they bring, and a handle brings nothing."""

import json

import pytest

from policies.config.effects import infer_effect
from policies.config.tiers import Tier, ToolOverrides
from policies.config.tools import Tool
from policies.state.runs import RunState
from policies.values.envelope import Status
from policies.values.findings import Severity
from tests.support.replies import blocks, each, sentence, token, uuid
from tests.support.simulated_run import Failure, SimulatedRun, is_stop, tool

CLICK, KEY, SHELL = (tool(name, "mutation") for name in ("click", "press_key", "bash"))
LOOK = tool("take_snapshot")

# A page with that title, whose elements are numbered from `n`, as each kind of tool shows one.
SCREENS = {
    "browsergym": lambda title, n: (
        f"RootWebArea '{title}'\n\t[{n}] link 'Next'\n\t[{n + 1}] main ''"
    ),
    "playwright": lambda title, n: blocks(f'- heading "{title}" [ref=e{n}]\n- link [ref=e{n + 1}]'),
    "devtools": lambda title, n: f'uid={n}_0 RootWebArea "{title}"\n  uid={n}_1 button "Next"',
    "browser-use": lambda title, n: f"{title}\n[{n}]<button>Next</button>\n[{n + 1}]<a>Home</a>",
    "html": lambda title, n: f'<h1>{title}</h1><button id="{n}">Next</button>',
    "json": lambda title, n: {"title": title, "elements": [{"id": n, "text": "Next"}]},
    "json in a block": lambda title, n: blocks(json.dumps({"title": title, "items": [{"ref": n}]})),
}


@pytest.fixture(params=[(False, 2), (False, 63), (True, 2), (True, 63)], ids=str)
def run(request):
    implicit, gap = request.param
    return SimulatedRun(implicit=implicit, gap=gap, profile="long")


def play(run, calls):
    """The index of the first stop, or None."""
    return next((n for n, call in enumerate(calls) if is_stop(run.call(*call))), None)


def repeats(name, *arguments, tier="mutation", **fields):
    return Tool(
        name=name, tier=Tier(tier), effect=infer_effect(name, arguments), **fields
    ).repeats()


@pytest.mark.parametrize(
    "signature",
    [
        *("click bid", "browser_click element ref", "mcp__chrome-devtools__click uid", "tap x y"),
        *("press_key key", "press bid key", "keyboard_press key", "send_keys keys", "hotkey keys"),
        *("scroll", "scrollDown", "swipe", "undo", "redo", "go_back", "next_page", "toggle_wifi"),
        *("fill bid value", "type text", "select_option selector", "computer action coordinate"),
        *("Bash command", "shell", "sh", "run_command", "execute_shell", "exec argv", "run_tests"),
        *("run_python code", "start_process command", "evaluate_script function", "git_add files"),
        *("sandbox command timeout_ms workdir", "ssh host command", "write_stdin chars", "pytest"),
        *("page_down", "previous_page", "load_more", "input_text index text", "code_interpreter"),
    ],
)
def test_a_step_that_does_something_new_each_time_is_inferred(signature):
    assert repeats(*signature.split())


@pytest.mark.parametrize(
    "signature",
    [
        *("append_row values", "create_issue title", "write_file path", "git_commit message"),
        *("create_shell_company", "record_click url", "publish_press_release", "rotate_key"),
        *("set_ticket_type type", "fill_order", "execute_trade", "run_payroll", "send_command_log"),
        *("save_command command", "delete_page ref", "execute_sql sql", "book_terminal", "act"),
        *("launch_instance image command", "docker_run image command", "db_execute command"),
        *("send_command device_id command", "undo_payment id", "swipe_card card", "redo_deploy"),
    ],
)
def test_no_other_write_is(signature):
    assert not repeats(*signature.split())


@pytest.mark.parametrize("tier", ["communication", "financial", "admin"])
def test_a_risky_tool_repeats_only_if_its_owner_says_so(tier):
    assert (repeats("click", tier=tier), repeats("click", tier=tier, repeatable=True)) == (
        False,
        True,
    )


def test_an_owners_setting_ends_the_guess():
    assert not repeats("click", repeatable=False)
    assert not repeats("click", overrides=ToolOverrides(dedupe="consecutive"))


@pytest.mark.parametrize(
    ("statement", "second"),
    [
        ("SELECT count(*) FROM orders", Status.OK),
        ("with paid as (select 1) select * from paid;", Status.OK),
        ("INSERT INTO orders VALUES (1)", Status.DUPLICATE),
        ("WITH gone AS (DELETE FROM orders RETURNING 1) SELECT * FROM gone", Status.DUPLICATE),
        ("SELECT 1; DROP TABLE orders", Status.DUPLICATE),
        ("SELECT charge_card(7)", Status.DUPLICATE),
        ("-- how many?\nSELECT count(*) FROM log WHERE what = 'delete (all); now'", Status.OK),
        ("SELECT json_extract(a, '$.b')::numeric(10,2) FROM t", Status.OK),
        ("PRAGMA table_info(orders)", Status.OK),
        ("SELECT NEXT VALUE FOR numbers", Status.DUPLICATE),
        ("SELECT 1 EXEC pay 7", Status.DUPLICATE),
        ("SELECT $$'$$; DELETE FROM orders; SELECT $$'$$", Status.DUPLICATE),
    ],
)
def test_a_query_runs_again_only_if_it_plainly_reads(run, statement, second):
    run.gap = 2
    answers = [run.call(tool("execute_sql", "mutation"), {"sql": statement}, n) for n in range(2)]
    assert answers[1].status is second


@pytest.mark.parametrize(**each(SCREENS))
def test_clicking_next_is_progress_while_the_page_is_new(run, reply):
    assert all(run.call(CLICK, {"bid": "7"}, reply(f"Page {n}", 7)).progress for n in range(120))
    assert run.flagged == []


@pytest.mark.parametrize(**each(SCREENS))
def test_a_list_may_be_gone_back_to_after_each_of_its_items(run, reply):
    for n in range(20):
        run.call(CLICK, {"bid": str(100 + n)}, reply(f"Order {n}", 10 * n))
        run.call(CLICK, {"bid": str(10 * n)}, reply("All orders", 100))
    assert run.flagged == []


@pytest.mark.parametrize("step", [CLICK, KEY, tool("undo", "mutation")], ids=lambda step: step.name)
@pytest.mark.parametrize(
    "look", [lambda n: {}, lambda n: {"file": f"{n}.yml"}], ids=["same", "new"]
)
def test_a_step_may_show_its_effect_only_in_the_next_look(run, step, look):
    for n in range(30):
        run.call(step, {"target": "e3"}, "Done.")
        run.call(LOOK, look(n), SCREENS["playwright"](f"Page {n}", 1))
    assert run.flagged == []


@pytest.mark.parametrize("reply", ["ok", None, "Pressed Tab", blocks("keyboard.press('Tab');")])
def test_a_key_may_be_pressed_unseen_twenty_times_but_not_for_ever(run, reply):
    assert 20 < play(run, [(KEY, {"key": "Tab"}, reply)] * 40) < 30


def test_forty_boxes_may_be_ticked_with_the_same_reply(run):
    assert play(run, [(CLICK, {"ref": f"e{n}"}, "Clicked.") for n in range(40)]) is None


@pytest.mark.parametrize("called", [SHELL, tool("simulate", "mutation")], ids=["shell", "write"])
def test_numbers_that_advance_are_news_in_a_writes_reply(run, called):
    for n in range(30):
        run.call(called, {"command": "step"}, f"day {n}")
        run.call(called, {"command": "status"}, f"{3 * n}% done")
    assert run.flagged == []


def test_commands_may_differ_only_in_the_named_ids_that_they_print(run):
    for n in range(20):
        run.call(SHELL, {"command": "next"}, f'Took {{"task_id": "{uuid(n)}"}} from the queue')
    assert run.flagged == []


def test_repeatable_calls_neither_meet_nor_use_up_their_tiers_count():
    run = SimulatedRun(gap=1)
    for n in range(150):
        run.call(SHELL, {"command": f"cat {n}.py"}, sentence(n))
    run.call(tool("write_file", "mutation"), {"path": "a"}, "ok")
    assert run.flagged == []


def test_a_tools_own_count_still_binds_it():
    own = Tool(
        name="bash",
        tier=Tier.MUTATION,
        repeatable=True,
        overrides=ToolOverrides(max_calls_per_run=2),
    )
    run = SimulatedRun()
    assert [run.call(own, {}, n).status for n in range(3)][2] is Status.LIMIT_EXCEEDED


@pytest.mark.parametrize(**each(SCREENS))
@pytest.mark.parametrize("titles", ["A", "AB", "ABC"])
def test_going_round_the_same_pages_is_stopped_however_they_are_numbered(run, reply, titles):
    calls = [
        (CLICK, {"bid": str(100 + 7 * n)}, reply(titles[n % len(titles)], 107 + 7 * n))
        for n in range(len(titles) + 7)
    ]
    assert play(run, calls) is not None


@pytest.mark.parametrize(**each(SCREENS))
def test_so_it_is_where_only_the_looks_show_the_pages(run, reply):
    def calls():
        for n in range(8):
            yield CLICK, {"uid": f"{n}_1"}, "Clicked."
            yield LOOK, {}, reply("AB"[n % 2], n + 1)

    assert play(run, calls()) is not None


@pytest.mark.parametrize(
    "reply",
    [
        lambda n: f"Process started with PID {4000 + n}\nlistening",
        lambda n: f"Session id: {token(n, 6)}1, no output",
        lambda n: f"Chunk ID: a{n}f0c1\nOutput:\nlistening",
        lambda n: f"Command running in background with ID: bash_{n}",
        lambda n: f"[{n + 1}] {4000 + n}\nlistening",
        lambda n: f"<RequestId>{uuid(n)}</RequestId><State>up</State>",
        lambda n: {"execution_count": n, "output": "listening"},
        lambda n: {"pid": 4000 + n, "output": "listening"},
        lambda n: {"session_id": uuid(n), "output": "listening"},
    ],
)
def test_a_fresh_process_or_session_is_no_news(reply):
    assert play(SimulatedRun(), [(SHELL, {"command": "serve"}, reply(n)) for n in range(6)])


def test_nor_is_the_use_of_one():
    def calls():
        for n in range(7):
            yield tool("connect"), {}, {"session_id": uuid(n), "status": "connected"}
            yield tool("apply", "mutation"), {"session_id": uuid(n), "change": "x"}, "locked"

    assert play(SimulatedRun(), calls()) is not None


def test_each_of_many_processes_may_be_ended():
    run = SimulatedRun()
    run.call(tool("ps"), {}, list(range(4000, 4020)))
    assert (
        play(run, [(tool("kill", "mutation"), {"pid": 4000 + n}, "ok") for n in range(20)]) is None
    )


def test_a_dead_button_is_refused_and_nobody_is_paged(run):
    answers = [run.call(CLICK, {"ref": "e4"}, "Nothing happened.") for _ in range(9)]

    assert [answer.status for answer in answers[4:]] == [Status.LOOP_DETECTED] * 5
    assert {answer.loop.severity for answer in answers[4:]} == {Severity.HIGH}
    assert (run.run.state, {answer.escalation_id for answer in answers}) == (
        RunState.ACTIVE,
        {None},
    )
    assert run.call(CLICK, {"ref": "e9"}, "Page 2").status is Status.OK


@pytest.mark.parametrize(
    "called",
    [tool("tab"), tool("tab", "mutation"), tool("get")],
    ids=lambda each: f"{each.name}-{each.tier}",
)
def test_a_slow_cycle_is_no_poll(run, called):
    assert play(run, [(called, {"index": n % 2}, sentence(n % 2)) for n in range(9)]) is not None


def test_two_jobs_may_be_polled_once_a_minute():
    run = SimulatedRun()
    for n in range(16):
        run.call(tool("job"), {"job": n % 2}, {"percent": 40}, gap=2 if n % 2 else 60)
    assert run.flagged == []


@pytest.mark.parametrize(
    ("called", "arguments"),
    [(SHELL, {"command": "curl ci"}), (tool("browser_navigate", "mutation"), {"url": "/ci"})],
)
def test_a_command_or_a_reload_may_poll(called, arguments):
    assert play(SimulatedRun(gap=60), [(called, arguments, "40 percent")] * 9) is None


def test_a_failing_command_is_stopped_without_a_person():
    run = SimulatedRun()
    assert play(run, [(SHELL, {"command": "make"}, Failure("No rule"))] * 6)
    assert run.answers[-1].loop.severity is Severity.HIGH


@pytest.mark.parametrize(
    ("step", "arguments", "least", "most"),
    [
        (KEY, {"key": "PageDown"}, 12, 18),
        (tool("mouse_wheel", "mutation"), {"y": 500}, 12, 18),
        (KEY, {"key": "Enter"}, 2, 6),
    ],
)
def test_a_whole_pages_snapshot_may_stay_the_same_for_a_dozen_scrolls(
    run, step, arguments, least, most
):
    calls = [(step, arguments, "ok"), (LOOK, {}, SCREENS["playwright"]("Terms", 1))] * 30
    assert least <= play(run, calls) // 2 < most


def test_nobody_is_paged_for_the_looks_between_dead_clicks():
    run = SimulatedRun()
    for _ in range(12):
        run.call(CLICK, {"ref": "e4"}, "Clicked.")
        run.call(LOOK, {}, SCREENS["playwright"]("Basket", 1))
    assert (len(run.stopped) > 10, run.run.state) == (True, RunState.ACTIVE)


@pytest.mark.parametrize(
    "silence",
    [
        "(no output)",
        "Command executed successfully with no output.",
        "Exit code: 0\nWall time: 0.1 seconds\nOutput:\n",
        "<returncode>0</returncode>\n<output>\n</output>",
        {"stdout": "", "exit_code": 0, "status": "success"},
    ],
    ids=str,
)
def test_different_commands_may_all_print_nothing_however_that_is_wrapped(run, silence):
    assert (
        play(run, [(SHELL, {"command": f"mv {n}.txt docs/"}, silence) for n in range(40)]) is None
    )


def test_a_slow_search_in_ever_new_words_is_no_poll():
    words = ["refund", "policy", "for", "late", "orders", "abroad"]
    queries = [" ".join(words[n:] + words[:n] + ["please"] * (n // 6)) for n in range(6)] * 2
    searches = [(tool("search"), {"query": query}, "Nothing found.") for query in queries]
    assert play(SimulatedRun(gap=25), searches[:8]) is not None


def test_a_poll_may_move_its_cursor():
    polls = [(tool("events"), {"since": 1000 + 30 * n}, []) for n in range(15)]
    assert play(SimulatedRun(gap=30), polls) is None
