"""Work that repeats itself and is no loop."""

from decimal import Decimal
from random import Random

import pytest

from policies.values.envelope import Status
from tests.support.replies import (
    LOOKALIKES,
    NOISY,
    PROSE,
    RECEIPTS,
    blocks,
    each,
    iso,
    millis,
    sentence,
    token,
    uuid,
)
from tests.support.simulated_run import START, Failure, SimulatedRun, tool

READ = tool("read")
SHELL = tool("shell", "compute")
WRITE = tool("write", "mutation")
SEND = tool("send", "communication")
TESTS = {"command": "pytest -q"}

PENDING = {
    "word": lambda n: "running",
    "status": lambda n: {"status": "IN_PROGRESS", "elapsed": n},
    "nested": lambda n: {"job": {"state": "queued"}, "request_id": uuid(n)},
    "flag": lambda n: {"name": "operations/7", "done": False},
    "log": lambda n: f"{PROSE}\nStill building...\n",
    "block": lambda n: blocks('{"status": "pending"}'),
}
TEST_RUNS = {
    "passing": lambda n: f"42 passed in {millis(n) / 100}s",
    "passing, some pending": lambda n: "42 examples, 0 failures, 3 pending",
    "passing, silent": lambda n: {"exit_code": 0, "stdout": ""},
    "failing alike": lambda n: Failure(f"FAILED test_total - assert 1 == 2 in {millis(n)}ms"),
    "failing alike, as a result": lambda n: {"exit_code": 1, "stdout": "FAILED test_total"},
    "failing differently": lambda n: Failure(f"FAILED test_total - {sentence(n)}"),
    "failing less": lambda n: Failure(f"{900 - n} failed, {n} passed"),
}


@pytest.fixture(params=["explicit", "implicit"])
def run(request):
    return SimulatedRun(implicit=request.param == "implicit")


@pytest.mark.parametrize("reply", ["running", {"percent": 40}, Failure("No such file yet")])
def test_a_job_may_be_polled_every_few_minutes(run, reply):
    for _ in range(5):
        run.call(READ, {"job": 7}, reply, gap=140)
    assert run.flagged == []


@pytest.mark.parametrize(**each(PENDING))
def test_a_pending_result_may_be_asked_for_again_quickly(run, reply):
    for n in range(100):
        run.call(READ, {"job": 7}, reply(n))
    assert run.flagged == []


def test_a_polling_tool_may_give_any_answer_again(run):
    for _ in range(100):
        run.call(tool("inbox", polling=True), {}, [])
    assert run.flagged == []


@pytest.mark.parametrize("jobs", [2, 10, 40])
def test_many_jobs_may_be_polled_in_turn(run, jobs):
    for n in range(4 * jobs):
        run.call(READ, {"job": n % jobs}, {"job": n % jobs, "status": "running"}, gap=1)
    assert run.flagged == []


def test_a_poll_that_moves_gets_its_time_afresh(run):
    for n in range(50):
        run.call(READ, {"job": 7}, {"status": "running", "stage": n // 10}, gap=30)
    assert run.flagged == []


@pytest.mark.parametrize(
    ("sleeper", "arguments", "reply"),
    [
        (tool("sleep"), lambda n: {"seconds": 5}, "Slept."),
        (tool("waitFor", "compute"), lambda n: {"ms": 5000 + n}, None),
        (SHELL, lambda n: {"command": "sleep 5"}, ""),
        (SHELL, lambda n: {"command": f"cd build && sleep {1 + n % 7}"}, {"exit_code": 0}),
    ],
)
def test_a_builds_output_may_be_read_between_sleeps(run, sleeper, arguments, reply):
    for n in range(60):
        run.call(SHELL, {"command": "tail build.log"}, "[3/9] linking", gap=1)
        run.call(sleeper, arguments(n), reply, gap=1, seconds=5)
    assert run.flagged == []


@pytest.mark.parametrize(**each(LOOKALIKES))
def test_a_stream_brings_progress_even_when_its_data_looks_like_noise(run, reply):
    assert all(run.call(READ, {"stream": "s"}, reply(n)).progress for n in range(50))
    assert run.flagged == []


@pytest.mark.parametrize(**each(LOOKALIKES))
def test_paging_is_progress(run, reply):
    pages = [run.call(READ, {"query": "all open orders", "page": n}, reply(n)) for n in range(40)]
    assert all(page.progress for page in pages)


@pytest.mark.parametrize(
    "reply",
    [
        lambda n: {"status": "ok", "duration": 100 + n},
        lambda n: {"status": "delivered", "delivered_at": iso(n)},
        lambda n: f"Delivered at {iso(n)}",
        lambda n: f"The trip takes {100 + n} seconds",
        lambda n: {"id": uuid(n), "terms": PROSE, "tags": []},
    ],
)
def test_a_time_or_an_id_may_be_the_answer_to_each_of_many_questions(run, reply):
    assert all(run.call(READ, {"parcel": n}, reply(n)).progress for n in range(30))


@pytest.mark.parametrize("reply", [[], "No orders.", Failure("Not found", Status.NOT_FOUND)])
def test_each_item_of_a_list_may_be_looked_up_in_vain(run, reply):
    customers = [f"cus_{token(n, 6)}" for n in range(30)]
    run.call(tool("customers"), {}, customers)
    for customer in customers:
        run.call(READ, {"customer": customer}, reply, gap=1)
    assert run.flagged == []


@pytest.mark.parametrize("gap", [2, 25])
@pytest.mark.parametrize(
    ("editor", "edit", "done"),
    [
        (WRITE, lambda n: {"path": "app.py", "content": f"{PROSE} retries = {n}"}, "ok"),
        (WRITE, lambda n: {"path": "app.py", "old": f"x = {n}", "new": f"x = {n + 1}"}, None),
        (SHELL, lambda n: {"command": f"sed -i 's/limit = {n}/limit = {n + 1}/' app.py"}, ""),
        (SHELL, lambda n: {"command": f"cat > app.py <<EOF\n{PROSE} {sentence(n)}\nEOF"}, ""),
    ],
    ids=["rewrite", "replace", "sed", "heredoc"],
)
@pytest.mark.parametrize(**each(TEST_RUNS))
def test_the_same_tests_may_follow_each_edit(run, editor, edit, done, reply, gap):
    for n in range(25):
        run.call(editor, edit(n), done, gap=gap)
        run.call(SHELL, TESTS, reply(n), gap=gap)
    assert run.flagged == []


def test_several_checks_may_follow_each_edit(run):
    for n in range(20):
        run.call(WRITE, {"path": "app.py", "content": sentence(n)}, "ok")
        for check in ("lint", "types", "tests", "build"):
            run.call(SHELL, {"command": f"make {check}"}, f"{check}: all good")
    assert run.flagged == []


@pytest.mark.parametrize("found", [lambda n: [f"inbox/scan_{n}.pdf"], lambda n: {"found": True}])
def test_each_of_thirty_files_may_be_searched_moved_and_updated(run, found):
    for n in range(30):
        name = f"scan_{n}.pdf"
        run.call(READ, {"name": name}, found(n))
        run.call(tool("move", "mutation"), {"from": name, "to": "done", "reason": "filed"}, "ok")
        run.call(WRITE, {"file": name, "state": "filed"}, {"updated": 1})
    assert run.flagged == []


@pytest.mark.parametrize(
    ("writer", "arguments"),
    [
        (WRITE, lambda n: {"row": n, "state": "done", "reason": "The user asked for it."}),
        (WRITE, lambda n: {"path": "log.txt", "text": sentence(n)}),
        (WRITE, lambda n: {"note": sentence(n)}),
        (WRITE, lambda n: {"rows": [{"value": 0}] * 300 + [{"value": n}]}),
        (WRITE, lambda n: {"assignee": "ann", "title": sentence(n)}),
        (WRITE, lambda n: {"agent": "worker", "task": sentence(n)}),
        (SEND, lambda n: {"to": f"user{n}@example.com", "body": "We close on Friday."}),
        (tool("pay", "financial"), lambda n: {"to": "acme", "amount": 5, "memo": f"Invoice {n}"}),
        (tool("grant", "admin"), lambda n: {"user": f"user{n}", "role": "viewer"}),
    ],
    ids=[
        "rows",
        "lines",
        "notes",
        "batches",
        "tickets",
        "tasks",
        "recipients",
        "invoices",
        "users",
    ],
)
@pytest.mark.parametrize(**each(RECEIPTS))
def test_forty_different_writes_are_each_progress(run, writer, arguments, reply):
    assert all(run.call(writer, arguments(n), reply(n)).progress for n in range(40))


def test_forty_different_commands_may_each_print_nothing(run):
    for n in range(40):
        run.call(SHELL, {"command": f"mv inbox/scan_{n}.pdf archive/2026/"}, "")
    assert run.flagged == []


@pytest.mark.parametrize("reply", [sentence, lambda n: "", lambda n: Failure("No such file")])
def test_five_files_may_be_read_at_once(run, reply):
    run.call_at_once(READ, [({"path": f"src/app/part_{n}.py"}, reply(n)) for n in range(5)])
    run.call(READ, {"path": "src/app/main.py"}, PROSE)
    assert run.flagged == []


@pytest.mark.parametrize("called", [READ, SHELL, WRITE, SEND], ids=lambda called: called.name)
@pytest.mark.parametrize(
    "failure",
    [
        Failure("Slow down", Status.RATE_LIMITED, 3),
        Failure("Slow down", Status.RATE_LIMITED),
        Failure("Down", Status.UNAVAILABLE),
        Failure("No answer", Status.TIMEOUT, 0.5),
    ],
)
def test_an_invited_retry_may_be_made_five_times(run, called, failure):
    wait = 0
    for _ in range(5):
        wait = run.call(called, {"id": 7}, failure, gap=wait).retry_after_seconds or 0
    assert run.call(called, {"id": 7}, "done", gap=wait).status is Status.OK
    assert run.flagged == []


def test_one_person_may_be_told_of_each_new_finding(run):
    for n in range(20):
        run.call(READ, {"page": n}, sentence(n))
        run.call(SEND, {"to": "ann", "text": f"I found this: {sentence(n)}"}, "ok")
    assert run.flagged == []


def test_a_conversation_goes_on_while_the_replies_are_new(run):
    for n in range(20):
        run.call(SEND, {"to": "ann", "text": sentence(n)}, {"reply": sentence(100 + n)})
    assert run.flagged == []


def test_an_implicit_run_may_answer_one_person_again_and_again():
    run = SimulatedRun(implicit=True, gap=45)
    for n in range(30):
        run.call(SEND, {"to": "ann", "text": sentence(n)}, "ok")
    assert run.stopped == []


@pytest.mark.parametrize("tier", ["communication", "mutation", "compute"])
def test_agents_may_hand_round_a_task_that_each_adds_to(tier):
    run = SimulatedRun(agents=("b", "c"))
    for n in range(30):
        agent, to = "abc"[n % 3], "bca"[n % 3]
        run.call(WRITE, {"section": n, "text": sentence(n)}, "ok", agent=agent)
        run.call(tool("pass_on", tier), {"to": to, "note": sentence(n)}, "Passed on.", agent=agent)
    assert run.flagged == []


def test_a_hosts_report_of_progress_excuses_repeats(run):
    for n in range(30):
        run.call(READ, {"screen": 1}, NOISY["request_id"](n))
        run.report(progress=f"Filled in field {n}")
    assert run.flagged == []


@pytest.mark.parametrize(**each(TEST_RUNS))
def test_a_developers_day_in_one_implicit_run_is_never_stopped(reply):
    run, chance = SimulatedRun(implicit=True), Random(1)
    shell = tool("shell", "compute", cost_usd=Decimal("0.05"))
    n = 0
    while run.now < START + 8 * 3600:
        n += 1
        editing = chance.choice([21, 25, 40, 90, 240, 900])
        run.call(shell, TESTS, reply(n), gap=editing, seconds=chance.uniform(1, 30))
        if chance.random() < 0.3:
            run.call(shell, {"command": "git status"}, "modified: app.py")
            run.call(READ, {"path": "README.md"}, PROSE)
        if chance.random() < 0.1:
            run.call(shell, TESTS, reply(n))
    assert n > 100
    assert run.stopped == []


@pytest.mark.parametrize(**each(TEST_RUNS))
def test_an_implicit_run_may_test_between_reads_with_no_break(reply):
    run = SimulatedRun(implicit=True, gap=8)
    for n in range(40):
        run.call(READ, {"path": f"part_{n}.py"}, sentence(n))
        run.call(READ, {"path": f"test_part_{n}.py"}, sentence(-n - 1))
        run.call(SHELL, TESTS, reply(n))
    assert run.flagged == []


def test_tests_that_fail_differently_may_be_run_in_quick_succession(run):
    for n in range(30):
        run.call(SHELL, TESTS, TEST_RUNS["failing less"](n))
    assert run.flagged == []


def test_a_developer_who_was_refused_can_run_the_tests_after_the_next_edit():
    run = SimulatedRun(implicit=True)
    for _ in range(20):
        run.call(SHELL, TESTS, "42 passed", gap=1)
        if len(run.stopped) == 5:
            break
    assert run.answers[-1].status is Status.LOOP_DETECTED
    assert run.call(SHELL, TESTS, "42 passed", gap=30).status is Status.OK


@pytest.mark.parametrize("called", [READ, WRITE], ids=lambda called: called.name)
@pytest.mark.parametrize("at_once", [True, False])
def test_a_call_may_be_corrected_after_a_failed_batch(run, called, at_once):
    batch = [({"city": city, "unit": "c"}, Failure("Service down")) for city in "abc"]
    if at_once:
        run.call_at_once(called, batch)
    for call in [] if at_once else batch:
        run.call(called, *call)
    run.call(called, {"city": "d", "unit": "k"}, Failure("No such unit", Status.INVALID_ARGUMENTS))

    assert run.call(called, {"city": "d", "unit": "c"}, "Sunny").status is Status.OK


@pytest.mark.parametrize(
    "reply",
    [
        lambda n: {"job": n, "status": "failed", "error": "Out of memory"},
        lambda n: {"job": n, "success": False, "log": "Out of memory"},
        lambda n: {"error": None, "rows": [n]},
        lambda n: f"Errors in build {n}: 0",
    ],
)
def test_a_record_that_tells_of_an_error_is_no_failure(run, reply):
    assert all(run.call(READ, {"job": n}, reply(n)).progress for n in range(1, 21))
