"""Suggestions from a history that the real steps made, tried against the real checks."""

from decimal import Decimal
from functools import reduce
from random import Random

import msgspec
import pytest

from policies.config.policy import build_policy
from policies.replay.player import Player, Setup
from policies.replay.recordings import RecordedRun
from policies.suggestions.advice import Survey
from policies.suggestions.past import PastRun
from policies.values.documents import merge_patch, to_document
from tests.bench.held_out import is_stopped
from tests.support.simulated_project import SimulatedProject
from tests.support.simulated_run import START

SHADOW = {"mode": "shadow"}
REFUND = {"tier": "financial", "spend": {"amount": "/amount", "approve_above": 100}}
TOOLS = {
    "look": {"tier": "read_only"},
    "search": {"tier": "read_only", "policy": {"max_calls_per_run": 3}},
    "crunch": {"tier": "compute", "cost_usd": Decimal("0.25")},
    "save": {"tier": "mutation"},
    "click": {"tier": "mutation", "repeatable": True},
    "mail": {"tier": "communication", "policy": {"near_twins": "allow"}},
    "step": {"tier": "mutation"},
    "refund": REFUND,
}


def call(tool, arguments, result=None, **fields):
    return {"tool": tool, "tier": "read_only", "arguments": arguments, "result": result} | fields


def run(number, calls, *, gap=3, **details):
    """Runs are hours apart, so that no rate joins them."""
    calls = [each | {"at": START + number * 7200 + n * gap} for n, each in enumerate(calls)]
    return msgspec.convert({"id": number, "calls": calls, "tiergate": details}, RecordedRun)


def reads(number, count, tool="look", **details):
    things = (f"thing {number}.{n}" for n in range(count))
    return run(number, [call(tool, {"id": thing}, thing) for thing in things], **details)


def setup(policy=None, **tools):
    project = SimulatedProject(policy, **(TOOLS | tools))
    return Setup(project.policy, project.tools)


def advise(runs, today=None, *, then=None, keep=slice(None)):
    """`then` is how things stood when the runs were made."""
    today = today or setup()
    survey = Survey(today.policy, today.tools)
    for recorded in runs:
        player = Player([recorded], then or today)
        player.play()
        survey.add(PastRun(*player.runs, list(player.records)[keep]))
    return survey.advice()


def of(advice, *path):
    return next((each for each in advice.suggestions if each.path[-len(path) :] == path), None)


def verdicts(runs, tried):
    return [said for each in runs for said in Player([each], tried).play()[0]]


def mixed_run(number, random):
    calls, tools = [], ["look", "search", "crunch", "save", "click", "mail"]
    # One run is far longer than the rest, so that even a suggested value stops something.
    for n in range(90 if number == 7 else random.randint(1, 14)):
        tool, thing = random.choice(tools), f"thing {number}.{n}"
        details = {"seconds": random.choice([0, 2, 9]), "reported": {"tokens": 100}}
        calls.append(call(tool, {"id": thing}, thing, tiergate=details))
        if tool == "save" and random.random() < 0.3:
            calls.append(calls[-1])
    details = {"extension": {"max_calls": 3}} if number % 9 == 0 else {}
    return run(number, calls, gap=10, **details)


ROOMY = {
    "profiles": {"default": {"max_calls": 10**6, "max_seconds": 10**6}},
    "tiers": {
        tier: {"max_calls_per_run": 10**6, "max_seconds_per_run": None}
        for tier in ("read_only", "compute", "mutation", "communication")
    },
}
TIGHT = {
    "profiles": {
        "default": {"max_calls": 9, "max_seconds": 90, "max_tokens": 900, "max_cost_usd": 1}
    },
    "tiers": {
        "read_only": {"max_calls_per_run": 4},
        "compute": {"max_calls_per_run": 2, "max_seconds_per_run": 9},
        "mutation": {"max_calls_per_run": 2},
        "communication": {"max_calls_per_run": 2},
    },
}


def test_each_count_of_stopped_runs_is_that_of_a_replay_with_only_that_value():
    random = Random(1)
    runs = [mixed_run(number, random) for number in range(100)]
    advice = advise(runs, setup(SHADOW | TIGHT))

    assert len(advice.suggestions) == 10
    for each in advice.suggestions:
        for value, impact in (
            (each.current, each.with_current),
            (each.suggested, each.with_suggested),
        ):
            patch = reduce(lambda v, key: {key: v}, reversed(each.path), to_document(value))
            search = {"tier": "read_only", "policy": {"max_calls_per_run": 10**6}}
            tried = (
                setup(ROOMY, search=search | patch)
                if each.tool
                else (setup(merge_patch(ROOMY, patch), search=search))
            )
            stopped = sum(is_stopped(one, tried) for one in runs)
            assert impact.stopped == stopped, (each.path, value)
    assert all(each.with_current.stopped for each in advice.suggestions)
    assert any(each.with_suggested.stopped for each in advice.suggestions)


def test_a_limit_is_tightened_where_it_is_set():
    runs = [reads(n, 10 + n % 5) for n in range(30)]
    runs += [reads(n, 40, profile="long") for n in range(30, 60)]

    patch = advise(runs).patch

    assert patch["tiers"] == {"read_only": {"max_calls_per_run": 40}}
    assert patch["profiles"]["default"] == {"max_calls": 40, "max_seconds": 600}
    assert patch["profiles"]["long"]["tiers"] == {"read_only": {"max_calls_per_run": 100}}
    assert build_policy(patch).profiles["long"].max_calls == 100


@pytest.mark.parametrize("policy", [{}, SHADOW])
def test_runs_that_looped_are_left_out(policy):
    sound = [reads(n, 10) for n in range(30)]
    looped = [run(n, [call("look", {}, "same")] * 90) for n in range(30, 35)]

    advice = advise(sound + looped, setup(policy))

    assert (advice.basis.runs, advice.basis.runs_left_out) == (30, 5)
    assert advice.patch == advise(sound).patch != {}


@pytest.mark.parametrize("count", [0, 2, 19])
def test_too_little_history_is_said_and_tightens_nothing(count):
    advice = advise([reads(n, 4) for n in range(count)])

    assert (advice.suggestions, advice.patch) == ([], {})
    assert sum("too little history" in note.lower() for note in advice.notes) == 1


def test_runs_that_were_cut_short_raise_their_budget_and_lower_nothing():
    today = setup({"profiles": {"default": {"max_calls": 12}}})
    advice = advise([reads(n, 30 if n < 3 else 5) for n in range(30)], today)

    assert advice.patch == {"profiles": {"default": {"max_calls": 30}}}
    assert of(advice, "max_calls").with_current.stopped == advice.basis.runs_cut_short == 3


def test_a_hosts_own_budget_says_nothing_of_the_profiles():
    own = [reads(n, 90, budget={"max_calls": 500}) for n in range(30, 35)]
    advice = advise([reads(n, 5) for n in range(30)] + own)

    assert of(advice, "max_calls").distribution.max == 5


def test_a_ban_and_a_limit_on_writes_that_stops_nothing_are_not_loosened():
    limits = {"read_only": {"max_calls_per_run": 0}, "mutation": {"max_calls_per_run": 10}}
    runs = [reads(n, 10, tool) for tool in ("look", "save") for n in range(25)]

    assert "tiers" not in advise(runs, setup(SHADOW | {"tiers": limits})).patch


def test_the_end_of_a_long_run_shows_what_the_whole_needed():
    runs = [reads(0, 12, tool) for tool in ("look", "search", "click", "save")] * 20
    whole, ends = (advise(runs, setup(SHADOW), keep=slice(at, None)) for at in (0, -4))

    assert ends.suggestions == whole.suggestions != []


def refunds(amounts, **fields):
    return [
        run(n, [call("refund", {"amount": amount} | fields)]) for n, amount in enumerate(amounts)
    ]


def test_a_threshold_holds_what_it_says():
    runs = refunds(range(5, 505, 5)) + refunds([9000] * 3)
    advice = advise(runs)
    found = of(advice, "approve_above")

    assert advice.tools == {"refund": {"spend": {"approve_above": 500}}}
    for patch, impact in (({}, found.with_current), (advice.tools["refund"], found.with_suggested)):
        said = verdicts(runs, setup(refund=merge_patch(REFUND, patch)))
        assert impact.stopped == sum(each.status == "pending_approval" for each in said) > 0


def test_each_currency_has_its_figure_in_whole_units_and_none_in_use_is_dropped():
    spend = {"amount": "/amount", "currency": "/in", "minor_units": True, "approve_above": 1000}
    refund = {"tier": "financial", "spend": spend}
    runs = refunds(range(100, 4100, 100), **{"in": "USD"}) + refunds([900, 1100], **{"in": "JPY"})
    advice = advise(runs, setup(refund=refund))

    assert advice.tools["refund"] == {"spend": {"approve_above": {"JPY": 1000, "USD": 40}}}
    said = verdicts(runs, setup(refund=merge_patch(refund, advice.tools["refund"])))
    held = sum(each.with_suggested.stopped for each in advice.suggestions if each.currency)
    assert held == sum(each.status == "pending_approval" for each in said) == 1
    assert of(advice, "USD").with_current.stopped == 30


def test_a_threshold_stays_below_what_a_person_denied():
    denied = run(200, [call("refund", {"amount": 302}, tiergate={"status": "denied"})])

    assert of(advise([*refunds(range(5, 505, 5)), denied]), "approve_above").suggested == 300


@pytest.mark.parametrize(
    "changes",
    [
        {"policy": {"approval": "always"}},
        {"policy": {"approval": "never"}},
        {"redact": ["/amount"]},
    ],
)
def test_no_threshold_where_it_has_no_say_or_would_show_a_secret(changes):
    advice = advise(refunds(range(7005, 7505, 5)), setup(refund=REFUND | changes))

    assert advice.tools == {}
    assert not [each for each in advice.suggestions if each.kind == "approve_above"]


def waits(answers):
    return [run(n, [call("look", {"job": n}, each) for each in answers]) for n in range(4)]


def test_a_read_whose_waits_end_is_marked_polling_which_spares_them():
    runs = waits(["nothing here"] * 9 + ["the report"])
    advice = advise(runs, then=setup(SHADOW))

    assert advice.tools == {"look": {"polling": True}}
    stopped = of(advice, "polling").with_current.stopped
    player = Player(runs, setup(SHADOW))
    player.play()
    assert stopped == sum(bool(record.shadow) for record in player.records) > 0
    marked = setup(look={"tier": "read_only", "polling": True})
    assert {each.status for each in verdicts(runs, marked)} == {"ok"}


@pytest.mark.parametrize("policy", [{}, SHADOW])
def test_a_read_that_only_loops_is_not_marked(policy):
    assert advise(waits(["nothing here"] * 9), setup(policy)).tools == {}


def steps(tool, **details):
    """Each is sent three times in a row: the second is a duplicate, and the third is held."""
    calls = [call(tool, {}, f"now at {place}", tiergate=details) for place in ("a", "b", "c")]
    return [run(n, calls) for n in range(4)]


def test_a_step_whose_repeats_people_approve_is_marked_repeatable_which_sends_them():
    runs = steps("step")
    advice = advise(runs)

    assert advice.tools == {"step": {"repeatable": True}}
    today = sum(each.status != "ok" for each in verdicts(runs, setup()))
    assert of(advice, "repeatable").with_current.stopped == today == 8
    marked = setup(step={"tier": "mutation", "repeatable": True})
    assert {each.status for each in verdicts(runs, marked)} == {"ok"}


def test_a_message_a_denied_repeat_and_an_owners_word_are_never_marked_repeatable():
    assert advise(steps("mail")).tools == {}
    assert advise(steps("step") + steps("step", status="denied")[:1]).tools == {}
    assert advise(steps("step"), setup(step={"tier": "mutation", "repeatable": False})).tools == {}
