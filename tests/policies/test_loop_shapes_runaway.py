"""Loops, each of which is warned about and then stopped."""

from decimal import Decimal
from itertools import permutations

import pytest

from policies.values.envelope import Status
from policies.values.findings import Kind, Severity
from tests.support.replies import NOISY, PROSE, RECEIPTS, blocks, each, iso, sentence, token, uuid
from tests.support.simulated_run import START, Failure, SimulatedRun, tool

READ = tool("read")
SHELL = tool("shell", "compute")
WRITE = tool("write", "mutation")
SEND = tool("send", "communication")


@pytest.fixture(
    params=[(False, 1), (False, 10), (True, 10)],
    ids=["explicit-1s", "explicit-10s", "implicit-10s"],
)
def run(request):
    implicit, gap = request.param
    return SimulatedRun(implicit=implicit, gap=gap)


def stopped(run, call, *, within, **how):
    """The loop that ends `call(0)`, `call(1)` and so on, which must have been warned of."""
    answer = run.until_stopped(map(call, range(within)), **how)
    assert answer is not None, "never stopped"
    assert answer.terminate
    assert any(old.loop and old.loop.severity is Severity.MODERATE for old in run.answers)
    return answer.loop


@pytest.mark.parametrize("idempotent", [False, True])
@pytest.mark.parametrize(**each(RECEIPTS))
def test_the_same_message_is_held_whatever_its_receipts(run, reply, idempotent):
    send = tool("send", "communication", idempotent=idempotent)
    loop = stopped(run, lambda n: (send, {"to": "ann", "text": "Done!"}, reply(n)), within=5)
    assert (loop.kind, loop.severity) == (Kind.SIDE_EFFECT_REPEAT, Severity.CRITICAL)


@pytest.mark.parametrize("reader", [READ, SHELL], ids=["read", "compute"])
@pytest.mark.parametrize(**each(NOISY))
def test_the_same_read_is_refused_whatever_its_noise(run, reader, reply):
    loop = stopped(run, lambda n: (reader, {"customer": 7}, reply(n)), within=5)
    assert (loop.kind, loop.severity) == (Kind.REPEAT, Severity.HIGH)
    assert [answer.progress for answer in run.answers] == [True, False, False, False, False]


@pytest.mark.parametrize(
    "arguments",
    [
        lambda n: {"to": "ann@example.com", "subject": f"Reminder {n}", "body": sentence(n)},
        lambda n: {"channel": "C042", "msg": f"ping {n}"},
        lambda n: {"recipients": ["ann"], "payload": {"html": sentence(n)}, "attempt": n},
    ],
    ids=["email", "chat", "nested"],
)
@pytest.mark.parametrize(**each(RECEIPTS))
def test_reworded_messages_to_one_recipient_are_held(run, arguments, reply):
    loop = stopped(run, lambda n: (SEND, arguments(n), reply(n)), within=5)
    assert (loop.kind, loop.severity) == (Kind.SIDE_EFFECT_REPEAT, Severity.CRITICAL)


def test_reworded_messages_are_held_when_the_receipt_quotes_them(run):
    def call(n):
        message = {"to": "ann", "text": sentence(n)}
        return SEND, message, {"ok": True, "message": {"id": n, **message}}

    assert stopped(run, call, within=5).kind is Kind.SIDE_EFFECT_REPEAT


def test_one_payment_under_ever_new_memos_is_held(run):
    pay = tool("pay", "financial")
    loop = stopped(
        run,
        lambda n: (pay, {"charge": "ch_1", "amount": 20, "memo": sentence(n)}, {"id": uuid(n)}),
        within=5,
    )
    assert (loop.kind, loop.severity) == (Kind.SIDE_EFFECT_REPEAT, Severity.CRITICAL)


CHANGING = {
    "attempt": lambda n: {"order": 7, "attempt": n},
    "nonce": lambda n: {"order": 7, "nonce": token(n)},
    "reason": lambda n: {"order": 7, "reason": sentence(n)},
    "note": lambda n: {"order": 7, "options": {"note": sentence(n)}},
}


@pytest.mark.parametrize("called", [READ, SHELL, WRITE], ids=lambda called: called.name)
@pytest.mark.parametrize("arguments", CHANGING.values(), ids=list(CHANGING))
@pytest.mark.parametrize("reply", ["ok", {"state": "locked"}, PROSE], ids=["ok", "json", "long"])
def test_a_counter_or_a_remark_does_not_hide_a_repeat(run, called, arguments, reply):
    stopped(run, lambda n: (called, arguments(n), reply), within=8)


@pytest.mark.parametrize(
    "reply", [lambda n: [], lambda n: {"page": n, "items": [], "took": n}], ids=["bare", "quoted"]
)
def test_paging_past_the_end_is_refused(run, reply):
    assert stopped(run, lambda n: (READ, {"page": n}, reply(n)), within=10).kind is Kind.DRIFT


QUERIES = [" ".join(words) for words in permutations(["late", "refund", "policy", "europe"])]


@pytest.mark.parametrize(**each(NOISY))
def test_a_reshuffled_search_with_the_same_output_is_refused(run, reply):
    loop = stopped(run, lambda n: (READ, {"q": QUERIES[n]}, reply(n)), within=7)
    assert loop.kind is Kind.DRIFT


@pytest.mark.parametrize("reply", [lambda q: f"No hits for '{q}'", lambda q: {"q": q, "hits": []}])
def test_a_search_that_quotes_its_query_brings_no_news_by_that(run, reply):
    stopped(run, lambda n: (READ, {"q": sentence(n)}, reply(sentence(n))), within=10)


@pytest.mark.parametrize("called", [READ, SHELL, WRITE], ids=lambda called: called.name)
@pytest.mark.parametrize(
    "error",
    [
        lambda n, command: "Permission denied",
        lambda n, command: f"sh: {command}: permission denied",
        lambda n, command: f"{iso(n)} pid {4000 + n}: denied (request {uuid(n)})",
    ],
    ids=["plain", "quoting", "stamped"],
)
@pytest.mark.parametrize("command", [lambda n: f"deploy --force --level={n}", sentence])
def test_variants_of_a_command_that_all_fail_alike_are_refused(run, called, command, error):
    loop = stopped(
        run, lambda n: (called, {"command": command(n)}, Failure(error(n, command(n)))), within=8
    )
    assert loop.severity is Severity.HIGH


@pytest.mark.parametrize("tier", ["communication", "mutation", "compute"])
@pytest.mark.parametrize(
    "note", [lambda n: "I think it is for you.", sentence], ids=["same", "reworded"]
)
@pytest.mark.parametrize(
    "reply",
    [lambda n, to: "ok", lambda n, to: {"owner": to, "handoff_id": uuid(n)}],
    ids=["ok", "receipt"],
)
@pytest.mark.parametrize(("field", "listed"), [("to", True), ("desk", True), ("agent", False)])
def test_a_task_handed_round_and_round_is_stopped(tier, note, reply, field, listed):
    """Agents that share a run-bound token are not listed in the run."""
    run = SimulatedRun(agents=("b", "c") if listed else (), gap=5)
    for n in range(12):
        agent, to = "abc"[n % 3] if listed else "a", "bca"[n % 3]
        run.call(tool("pass_on", tier), {field: to, "task": note(n)}, reply(n, to), agent=agent)
    first_stop = next(n for n, answer in enumerate(run.answers) if answer.terminate)
    assert run.answers[first_stop].loop is not None
    assert run.flagged[0] < first_stop


@pytest.mark.parametrize(**each(NOISY))
def test_retrieving_and_rejecting_round_and_round_is_refused(run, reply):
    def call(n):
        if n % 2:
            return tool("validate_orders", "compute"), {"strict": True}, {"valid": False}
        return tool("get_orders"), {"customer": 7}, reply(n)

    assert stopped(run, call, within=7).kind is Kind.CYCLE
    assert not run.answers[5].progress


@pytest.mark.parametrize("length", [2, 3, 5, 15, 16, 17, 50, 127, 128, 129, 200, 300])
@pytest.mark.parametrize("implicit", [False, True])
def test_a_cycle_of_any_length_is_refused(length, implicit):
    run = SimulatedRun(implicit=implicit, gap=1, profile="long")
    loop = stopped(
        run,
        lambda n: (READ, {"node": n % length}, {"text": sentence(n % length), "ts": iso(n)}),
        within=length + 5 if length <= 128 else 3 * length,
    )
    assert loop.kind is Kind.CYCLE


def test_writes_that_undo_each_other_are_held(run):
    loop = stopped(run, lambda n: (WRITE, {"flag": "beta", "on": n % 2 == 0}, "ok"), within=7)
    assert loop.severity is Severity.CRITICAL


@pytest.mark.parametrize(**each(NOISY))
def test_unrelated_calls_in_between_do_not_hide_a_repeat(run, reply):
    def call(n):
        return (tool("news"), {"page": n}, sentence(n)) if n % 2 else (READ, {"id": 7}, reply(n))

    assert stopped(run, call, within=11).kind is Kind.REPEAT


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        lambda n: (READ, {"id": 7}, Failure("Down", Status.UNAVAILABLE)),
        lambda n: (READ, {"id": 7}, Failure("Slow down", Status.RATE_LIMITED, 30)),
        lambda n: (READ, {"id": 7}, Failure(sentence(n))),
        lambda n: (tool(f"source_{n % 3}"), {"key": token(n)}, Failure(sentence(n))),
    ],
    ids=["invited", "too soon", "new errors", "flailing"],
)
def test_eight_calls_in_ten_seconds_after_a_failure_are_stopped(call, implicit):
    stopped(SimulatedRun(implicit=implicit, gap=1.1), call, within=8)


def test_invited_retries_come_to_an_end(run):
    stopped(run, lambda n: (READ, {}, Failure("Down", Status.UNAVAILABLE, 1)), within=10)


@pytest.mark.parametrize(
    ("poll", "reply", "gap", "seconds", "implicit"),
    [
        (tool("inbox", polling=True), [], 5, 600, False),
        (tool("inbox", polling=True), [], 60, 600, True),
        (tool("inbox", polling=True, loops={"max_poll_seconds": 60}), [], 5, 60, False),
        (tool("inbox", polling=True, loops={"max_poll_seconds": 1500}), [], 30, 1500, False),
        (tool("inbox", polling=True, loops={"max_poll_seconds": 1500}), [], 30, 1500, True),
        (READ, {"status": "running"}, 5, 600, False),
        (READ, {"status": "running"}, 5, 600, True),
        (READ, {"percent": 40}, 120, 600, False),
    ],
)
def test_polling_ends_with_its_time(poll, reply, gap, seconds, implicit):
    run = SimulatedRun(implicit=implicit, gap=gap)
    loop = stopped(run, lambda n: (poll, {}, reply), within=190)
    assert loop.signal == "overlong_poll"
    assert seconds < run.now - (START + gap) <= seconds + 2 * gap + 1
    assert len(run.flagged) == 2


def test_sleeping_between_reads_ends_with_the_time_for_polling():
    run = SimulatedRun(gap=1)

    def call(n):
        command = f"sleep {n}" if n % 2 else "tail build.log"
        return SHELL, {"command": command}, "" if n % 2 else "[3/9] linking"

    stopped(run, call, within=140, seconds=5)
    assert 600 < run.now - START < 640


def test_slow_calls_that_bring_nothing_are_stopped_sooner(run):
    loop = stopped(
        run, lambda n: (SHELL, {"solve": "x y z", "seed": n}, "No"), within=5, seconds=120
    )
    assert loop.signal == "expense"


def test_costly_calls_that_bring_nothing_are_held_sooner(run):
    costly = tool("research", cost_usd=Decimal("0.60"))
    loop = stopped(run, lambda n: (costly, {"q": QUERIES[n]}, "Nothing."), within=5)
    assert (loop.signal, loop.severity) == ("expense", Severity.CRITICAL)


def test_what_the_host_spends_without_progress_counts_too(run):
    def call(n):
        run.report(cost_usd=Decimal("0.60"))
        return READ, {"q": QUERIES[n]}, "Nothing."

    assert stopped(run, call, within=5).severity is Severity.CRITICAL


@pytest.mark.parametrize("called", [READ, WRITE], ids=lambda called: called.name)
@pytest.mark.parametrize(
    "reply",
    [
        {"error": "No presentation is loaded"},
        {"error": {"code": 7, "message": "None is loaded"}, "result": None},
        {"ok": False, "why": "None is loaded"},
        {"success": False},
        {"status": "error", "message": "None is loaded", "data": {"open": 0}},
        "Error: no presentation is loaded",
        "❌ No presentation is loaded",
        {"result": "Error: no presentation is loaded"},
        {"code": 404, "message": "None is loaded"},
        blocks('{"error": "No presentation is loaded"}'),
    ],
    ids=str,
)
def test_an_error_inside_a_success_is_an_error(run, called, reply):
    loop = stopped(run, lambda n: (called, {"title": sentence(n)}, reply), within=8)
    assert (loop.severity, any(answer.progress for answer in run.answers)) == (Severity.HIGH, False)


@pytest.mark.parametrize(
    "receipt",
    [lambda n: {"effect": n}, lambda n: {"balance": 900 - 20 * n}, lambda n: f"No. {n}", int],
)
def test_reworded_payments_are_held_though_their_receipt_counts(run, receipt):
    pay = tool("pay", "financial")
    loop = stopped(
        run,
        lambda n: (pay, {"charge": "ch_1", "amount": 20, "memo": sentence(n)}, receipt(n)),
        within=5,
    )
    assert loop.severity is Severity.CRITICAL


@pytest.mark.parametrize("gap", [2, 63])
@pytest.mark.parametrize(
    "found",
    [
        lambda query, topic: [f"{topic}-1", f"{topic}-2"],
        lambda query, topic: {"query": query, "hits": [f"{topic}-1", f"{topic}-2"]},
        lambda query, topic: f"Results for {query}:\n1. All about {topic}",
    ],
    ids=["bare", "quoting", "text"],
)
@pytest.mark.parametrize("topics", [2, 3])
def test_wandering_between_the_same_searches_and_pages_is_stopped(found, gap, topics):
    def call(n):
        topic = ("tides", "comets", "glaciers")[n // 2 % topics]
        if n % 2:
            return tool("open"), {"page": f"{topic}-1"}, f"{topic}: {PROSE}"
        query = f"{topic} {' '.join(sentence(n).split()[:3])}"
        return tool("search"), {"query": query}, found(query, topic)

    stopped(SimulatedRun(gap=gap), call, within=2 * topics + 9)


@pytest.mark.parametrize("of_its_revision", [{}, {"resultType": "complete"}])
def test_an_error_in_a_text_block_is_no_progress_in_any_revision_of_mcp(run, of_its_revision):
    content = [{"type": "text", "text": "Error: no such table"}]

    answer = run.call(READ, {"table": "orders"}, {"content": content, **of_its_revision})

    assert not answer.progress
