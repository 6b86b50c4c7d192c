"""What is done about a loop: record, warn, refuse, hold."""

from decimal import Decimal

import pytest

from policies.state.runs import RunState
from policies.values.envelope import Status
from policies.values.findings import Kind, Severity
from tests.support.replies import sentence, token
from tests.support.simulated_run import Failure, SimulatedRun, outcome_of, tool

READ = tool("read")
SAME = (READ, {"q": "late refund policy"}, "Nothing.")


def refused_run(**how):
    run = SimulatedRun(**how)
    assert run.until_stopped([SAME] * 5).status is Status.LOOP_DETECTED
    return run


def drifting_run():
    run = SimulatedRun()
    run.until_stopped((READ, {"q": "late refund policy", "n": n}, "Nothing.") for n in range(20))
    return run


def test_a_repeat_with_a_new_result_is_recorded_and_not_shown():
    run = SimulatedRun()
    run.call(READ, {}, "one")
    _, record, action = run.admit(READ, {})
    answer = run.settle(record, action, outcome_of("two"))
    assert record.loop.severity is Severity.LOW
    assert (answer.loop, answer.next_action, answer.progress) == (None, None, True)


def test_a_warning_names_the_steps_and_says_what_to_do():
    warning = refused_run().answers[2]
    assert (warning.status, warning.terminate) == (Status.OK, False)
    assert (warning.loop.severity, warning.loop.kind) == (Severity.MODERATE, Kind.REPEAT)
    assert "Calls 0, 1 and 2 (read)" in warning.message
    assert "Change your approach" in warning.next_action


def test_a_refusal_leaves_the_run_active():
    run = refused_run()
    refusal = run.answers[-1]
    assert (refusal.terminate, refusal.retryable, refusal.executed) == (True, False, "no")
    assert [step.index for step in refusal.loop.steps] == [0, 1, 2, 3]
    assert run.run.state is RunState.ACTIVE


def test_even_the_tightest_limit_warns_first():
    run = SimulatedRun(policy={"loops": {"max_repeats": 1}})
    run.until_stopped([SAME] * 5)
    assert [a.loop and a.loop.severity for a in run.answers] == [None, "moderate", "high"]


def test_one_untried_call_may_run_after_a_refusal():
    run = drifting_run()
    tries = [run.call(READ, {"q": "late refund policy", "n": n}, "Nothing.") for n in (50, 51)]
    assert [answer.status for answer in tries] == [Status.OK, Status.LOOP_DETECTED]


def test_the_refused_call_is_not_that_untried_call():
    run = drifting_run()
    again = {"q": "late refund policy", "n": len(run.answers) - 1}
    assert run.call(READ, again, "Nothing.").status is Status.LOOP_DETECTED


def test_progress_clears_the_record():
    run = refused_run()
    for n in range(5):
        assert run.call(tool("other"), {"n": n}, sentence(n)).progress
        assert run.run.loop is None
        before = len(run.answers)
        run.until_stopped([SAME] * 9)
        assert len(run.answers) - before == 5
    assert run.run.state is RunState.ACTIVE


def test_a_hosts_report_of_progress_clears_the_record_and_other_reports_do_not():
    run = refused_run()
    run.report(tokens=100)
    assert run.call(*SAME).status is Status.LOOP_DETECTED
    run.report(progress="The user changed the filter.")
    assert run.call(*SAME).status is Status.OK


def test_the_third_refusal_pauses_the_run_for_a_person():
    run = refused_run()
    second, third = run.call(*SAME), run.call(*SAME)
    assert (second.status, second.escalation_id) == (Status.LOOP_DETECTED, None)
    assert third.status is Status.LOOP_DETECTED
    assert third.escalation_id in run.run.pauses
    assert run.call(tool("other"), {}, "new").status is Status.RUN_PAUSED


def test_an_implicit_run_refuses_only_what_repeats_and_never_pauses():
    run = refused_run(implicit=True, gap=1)
    assert {run.call(*SAME).status for _ in range(10)} == {Status.LOOP_DETECTED}
    assert run.call(tool("other"), {}, "new").status is Status.OK


def test_an_implicit_run_forgets_after_ten_minutes():
    assert refused_run(implicit=True).call(*SAME, gap=601).progress


@pytest.mark.parametrize(
    ("called", "reply", "severity"),
    [
        (tool("t", "compute"), "Nothing.", Severity.HIGH),
        (tool("t", "mutation"), Failure("Locked"), Severity.HIGH),
        (tool("t", cost_usd=Decimal("0.10")), "Nothing.", Severity.HIGH),
        (tool("t", cost_usd=Decimal("0.40")), "Nothing.", Severity.CRITICAL),
        (tool("t", "mutation", idempotent=True), "ok", Severity.CRITICAL),
        (tool("t", "communication"), Failure("Bounced"), Severity.CRITICAL),
        (tool("t", "financial"), Failure("Declined"), Severity.CRITICAL),
        (tool("t", "admin"), Failure("Refused"), Severity.CRITICAL),
    ],
)
@pytest.mark.parametrize("implicit", [False, True])
def test_a_loop_with_effects_or_a_cost_at_stake_is_held(called, reply, severity, implicit):
    run = SimulatedRun(implicit=implicit)
    answer = run.until_stopped([(called, {"amount": 5}, reply)] * 5)
    held = severity is Severity.CRITICAL
    assert answer.loop.severity is severity
    assert answer.status is (Status.PENDING_APPROVAL if held else Status.LOOP_DETECTED)
    assert (answer.escalation_id is not None) == held
    assert (run.run.state is RunState.PAUSED) == (held and not implicit)


@pytest.mark.parametrize("limit", [2, 8, 16])
def test_a_tools_own_threshold_holds_for_that_tool_alone(limit):
    own, other = SimulatedRun(), SimulatedRun()
    own.until_stopped([(tool("own", loops={"max_repeats": limit}), {}, "Nothing.")] * 30)
    other.until_stopped([SAME] * 30)
    assert (own.stopped, other.stopped) == ([limit], [4])


def _spread(n):
    return (tool("news"), {"page": n}, sentence(n)) if n % 2 else SAME


def _one_error(n):
    return (tool("news"), {"page": n}, sentence(n)) if n % 2 else (READ, {"q": "a b c", "n": n}, NO)


NO = Failure("No")
SIGNALS = {
    "max_repeats": lambda n: SAME,
    "max_spread_repeats": _spread,
    "max_cycle_steps": lambda n: (READ, {"node": n % 3}, sentence(n % 3)),
    "max_drift_steps": lambda n: (READ, {"q": "a b c", "n": n}, "Nothing."),
    "max_errors": lambda n: (READ, {"q": "a b c", "n": n}, NO),
    "max_same_error": _one_error,
    "max_burst_calls": lambda n: (READ, {"key": token(n)}, Failure(sentence(n))),
    "max_rewordings": lambda n: (tool("send", "communication"), {"text": sentence(n)}, "ok"),
    "max_stalled_steps": lambda n: (READ, {"key": token(n)}, Failure(sentence(n))),
    "max_costly_steps": lambda n: (tool("read", cost_usd=Decimal(1)), {}, "Nothing."),
}


@pytest.mark.parametrize("setting", SIGNALS)
def test_each_signal_works_alone_and_zero_turns_it_off(setting):
    off = dict.fromkeys(SIGNALS, 0)
    alone = {name: 0 for name in SIGNALS if name != setting}
    on_run, off_run = (SimulatedRun(gap=1, policy={"loops": loops}) for loops in (alone, off))
    assert on_run.until_stopped(map(SIGNALS[setting], range(30))) is not None
    off_run.until_stopped(map(SIGNALS[setting], range(30)))
    assert off_run.flagged == []
