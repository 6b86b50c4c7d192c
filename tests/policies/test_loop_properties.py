"""What holds for any run, and any JSON."""

from itertools import cycle, islice

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from policies.config.tiers import Tier
from policies.loops.actions import describe_action
from policies.loops.history import History
from policies.loops.results import observe
from policies.replies.outcomes import Outcome
from policies.state.runs import RunState
from policies.values.envelope import Executed, Status
from policies.values.findings import Severity
from policies.values.json_values import decode_json
from tests.support.replies import PROSE, blocks, sentence, token
from tests.support.simulated_run import Failure, SimulatedRun, outcome_of, tool

TOOLS = [tool(tier.value, tier.value) for tier in Tier]
TOOLS += [tool("poll", polling=True), tool("sleep"), tool("put", "mutation", idempotent=True)]
REPLIES = ["ok", "", "running", PROSE, Failure("No"), Failure("Down", Status.UNAVAILABLE, 1)]

tools = st.sampled_from(TOOLS)
gaps = st.sampled_from([0, 0.5, 3, 10, 25, 400])
# None stands for a value that is new every time.
moves = st.tuples(tools, st.none() | st.integers(0, 2), st.sampled_from([None, *REPLIES]), gaps)
habits = st.lists(moves, min_size=1, max_size=8)


def play(run, habit, calls):
    for n, (called, key, reply, gap) in enumerate(islice(cycle(habit), calls)):
        arguments = {"amount": 1, "key": token(n) if key is None else key}
        yield run.call(called, arguments, sentence(n) if reply is None else reply, gap=gap)


@settings(max_examples=40)
@given(habits)
def test_no_explicit_run_goes_on_for_ever_without_a_pause(habit):
    run = SimulatedRun()
    assert any(run.run.state is RunState.PAUSED for _ in play(run, habit, 201))


@settings(max_examples=40)
@given(habits, st.booleans())
def test_no_call_is_stopped_as_a_loop_before_a_warning(habit, implicit):
    answers = play(SimulatedRun(implicit=implicit), habit, 60)
    first = next((answer for answer in answers if answer.loop), None)
    assert first is None or first.loop.severity is Severity.MODERATE


@settings(max_examples=40)
@given(st.lists(st.tuples(tools, st.booleans(), gaps), min_size=1, max_size=8), st.booleans())
def test_a_run_whose_every_call_brings_something_new_is_never_a_loop(habit, implicit):
    run = SimulatedRun(implicit=implicit, profile="long")
    for n, (called, same, gap) in enumerate(islice(cycle(habit), 60)):
        # A write's twin would be a duplicate, and so bring nothing.
        arguments = {"amount": 1, "key": 0 if same and not called.writes else n}
        answer = run.call(called, arguments, {"text": sentence(n)}, gap=gap)
        assert (answer.progress, answer.loop) == (True, None)


@settings(max_examples=4)
@given(habits, st.booleans())
@example([(TOOLS[0], None, None, 0.5)], True)
def test_a_runs_state_stays_small_and_can_be_read_back(habit, implicit):
    run = SimulatedRun(implicit=implicit, profile="long", policy={"mode": "shadow"})
    for _ in play(run, habit, 600):
        packed = msgspec.msgpack.encode(run.history)
        assert len(packed) + len(msgspec.json.encode(run.run)) < 12_000
    assert msgspec.msgpack.decode(packed, type=History) == run.history


names = st.sampled_from(["id", "content", "type", "text", "status", "time", "to", "note"])
texts = st.text(st.characters()) | st.sampled_from(["text", "{", "[1", "12:00:01", "req 1a2b3c"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(names | texts, inner, max_size=4)
        | inner.map(blocks)
    ),
    max_leaves=12,
)


@settings(max_examples=150)
@given(tools, values, values, texts)
def test_any_json_can_be_described_and_observed(called, argument, reply, error):
    action = describe_action(called, {"value": argument}, "0" * 32)
    for outcome in (outcome_of(reply), outcome_of(Failure(error))):
        assert observe(action, outcome) == observe(action, outcome)


ODD = {
    "huge integer": "9" * 5000,
    "huge in a field": '{"ts": 1, "n": ' + "9" * 400 + ', "x": 1e400}',
    "deep list": "[" * 100_000 + "]" * 100_000,
    "deep object": '{"status":' * 900 + "1" + "}" * 900,
    "deep in a string": '"' + "[" * 100_000 + '"',
    "lone surrogate": '{"\\ud800": "\\udfff 1"}',
    "raw surrogate": '"\ud800 1"',
    "nul": '"\\u0000 1"',
    "digits": '"' + "1" * 200_000 + ' x"',
    "not json": "{1",
}


@pytest.mark.parametrize("text", ODD.values(), ids=list(ODD))
@pytest.mark.parametrize("called", TOOLS[:4], ids=lambda called: called.name)
def test_an_odd_reply_can_be_observed_and_told_from_another(called, text):
    action = describe_action(called, {"q": "x"}, "0" * 32)
    for status in (Status.OK, Status.TOOL_ERROR):
        odd, plain = (
            observe(action, Outcome(status=status, executed=Executed.NO, result=it, message=it))
            for it in (text, '"plain"')
        )
        assert odd.echo != plain.echo


@pytest.mark.parametrize(
    "text", ["9" * 400, "1e400", "[" * 63 + "]" * 63, "[" + "1," * 100_000 + "1]"], ids=len
)
def test_an_odd_argument_is_still_seen_to_repeat(text):
    arguments = decode_json(f'{{"a": {text}}}'.encode(), what="it", max_depth=64)
    assert SimulatedRun().until_stopped([(TOOLS[0], arguments, "Nothing.")] * 5) is not None
