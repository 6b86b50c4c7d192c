"""Agents, people, replicas and time, acting on a ledger in any order."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, product

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from policies.access.principals import Principal, Role
from policies.config.policy import build_policy
from policies.config.tiers import Tier
from policies.decisions import reviews
from policies.decisions.approvals import Approval, approving
from policies.decisions.grants import revoking
from policies.decisions.reviews import reviewing
from policies.lifecycle import deadlines, steps, verification
from policies.lifecycle.runs import run_control
from policies.lifecycle.runs.run_control import Extension, MoreCalls, RunSettings
from policies.lifecycle.settlement import Report
from policies.lifecycle.steps import claiming, step_on
from policies.loops.results import observe
from policies.preparation.drafts import Draft
from policies.replay.memory import MemoryLedger
from policies.state.books import Step
from policies.state.calls import CallState, Send, Wait
from policies.state.verifications import Finding
from policies.values.envelope import Envelope, Status
from policies.values.errors import Refused
from policies.values.names import implicit_run_id
from tests.model import meanings
from tests.model.people import GRANTS, TOKENS, Ballots
from tests.model.promises import DAY, Referee, require
from tests.model.world import LARGE, LEASE, NOT_SENT, SMALL, TIMEOUT, TOOLS, Fate, Sender, World
from tool_registry.overrides import patch_overrides

NOON = 20_000 * DAY + DAY // 2
PERSON = Principal(sub="approver", roles=frozenset({Role.APPROVER}), groups=("finance",))
AGENTS = ("a", "b")
PATCHES = [
    *({"project": {"max_calls_per_day": most}} for most in (1, 2, 4, 50, None)),
    *({"tiers": {"financial": {"max_calls_per_day": most}}} for most in (1, 3, None)),
    *({"tiers": {"admin": {"max_calls_per_run": most}}} for most in (1, None)),
    *({"tiers": {"communication": {"max_calls_per_run": most}}} for most in (1, None)),
    *({"tiers": {"financial": {"max_calls_per_minute": most}}} for most in (2, None)),
    *({"tiers": {"mutation": {"approval": when}}} for when in ("always", None)),
    *({"profiles": {"default": {"max_calls": most}}} for most in (4, None)),
]


def histories(how_many, **options):
    return settings(
        max_examples=how_many,
        stateful_step_count=60,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        **options,
    )


def one_of(*choices):
    """Every combination, as one draw: Hypothesis takes longer over a draw than a step takes."""
    return st.sampled_from(list(product(*choices)))


# Counted back from the latest, which most often matters.
RECENT = (0, 0, 1, 1, 2, 3, 5)
# The commit's acknowledgement is lost, so the step is repeated.
TWICE = (False, False, False, True)


@dataclass(frozen=True)
class Request:
    agent: str
    run: str
    person: str | None
    tool: str
    thing: int
    amount: int
    key: str | None
    # A reason, which changes nothing in what the call does.
    wording: int = 0

    @property
    def deed(self):
        return (self.agent, self.run, self.person, self.tool, self.thing, self.amount, self.wording)


def pick(items, back):
    return items[-1 - back % len(items)] if items else None


class Gateway(RuleBasedStateMachine):
    steps_taken = 0
    only_tool = None

    def __init__(self):
        super().__init__()
        self.project, self.ledger = self.open_ledger()
        self.world, self.senders, self.requests, self.ids = World(), [], [], count()
        self.referee = Referee(self.project, self.ledger, self.world, self.senders)
        self.ballots, self.looks = Ballots(), []
        self.overrides, self.policy, self.tools, self.runs = {}, build_policy({}), [], []
        for _ in range(2):
            self.open_run()

    def open_ledger(self):
        return "model", MemoryLedger(NOON)

    @initialize(tools=one_of(TOOLS, TOOLS), cap=st.sampled_from([None, 3, 50]))
    def configure(self, tools, cap):
        """With few tools in one history, its calls meet each other more often."""
        self.tools = [self.only_tool or tool for tool in tools]
        self.change_policy({"project": {"max_calls_per_day": cap}})

    # Agents.

    @rule(
        who=one_of("aaab", (0, 0, 0, 1, None), (None, None, "ann", "bob")),
        what=one_of((0, 1), (0, 1, 2), (SMALL, LARGE), (False, True), TWICE),
    )
    def call(self, who, what):
        (agent, run, person), (tool, thing, amount, keyed, twice) = who, what
        run = implicit_run_id(agent) if run is None else self.runs[run]
        key = self.new_id("key") if keyed else None
        self.send(Request(agent, run, person, self.tools[tool], thing, amount, key), twice)

    @rule(how=one_of(RECENT, ("same", "fresh", "none"), TWICE))
    def resend(self, how):
        back, key, twice = how
        if request := pick(self.requests, back):
            key = {"same": request.key, "fresh": self.new_id("key"), "none": None}[key]
            self.send(replace(request, key=key), twice)

    @rule(how=one_of((0, 1), (0, 1), (SMALL, LARGE)))
    def call_in_parallel(self, how):
        run, tool, amount = how
        for thing in range(3):
            self.send(Request("a", self.runs[run], None, self.tools[tool], thing, amount, None))

    @rule(twice=st.sampled_from(TWICE))
    def resend_the_latest(self, twice):
        for request in self.requests[-3:]:
            self.send(replace(request, key=None), twice)

    @rule(how=one_of(RECENT, ("run", "agent", "person"), TWICE))
    def send_from_elsewhere(self, how):
        back, change, twice = how
        if (request := pick(self.requests, back)) is None:
            return
        if change == "person":
            request = replace(request, person="bob" if request.person == "ann" else "ann")
        elif change == "agent" and request.run in self.runs:
            request = replace(request, agent="b" if request.agent == "a" else "a")
        else:
            request = replace(request, run=self.runs[request.run == self.runs[0]])
        self.send(replace(request, key=None), twice)

    @rule(how=one_of(RECENT, ("wording", "wording", "amount"), (0, 0, 1), TWICE))
    def ask_another_way(self, how):
        back, change, run, twice = how
        if (request := pick(self.requests, back)) is None:
            return
        changes = {"wording": request.wording + 1, "amount": SMALL + LARGE - request.amount}
        run = self.runs[0] if run else request.run
        self.send(replace(request, key=None, run=run, **{change: changes[change]}), twice)

    def prepare(self, call_id, request):
        caller = Principal(
            sub=request.agent,
            roles=frozenset({Role.AGENT}),
            project=self.project,
            tiers=frozenset(Tier),
            on_behalf_of=request.person,
        )
        arguments = {"thing": request.thing, "amount": request.amount, "text": "Hello"}
        arguments |= {"reason": f"because {request.wording}"} if request.wording else {}
        draft = Draft(call_id, caller, request.run, TOOLS[request.tool], arguments, self.policy)
        return draft.finish(key=request.key, lease_seconds=LEASE)

    def send(self, request, twice=False):
        call = self.prepare(self.new_id("call"), request)
        self.referee.requests[call.id] = request
        self.requests.append(request)
        was_open = {c.id for c in self.in_state(CallState.OPEN)}
        decision = self.submit(steps.admitting(call, self.policy), twice)
        answer = decision.envelope if isinstance(decision, Wait) else decision
        stored = self.ledger.calls.get(call.id)
        if stored and stored.state is not CallState.DONE:
            self.referee.admit(request, stored)
            meanings.check_denials(self.referee, stored)
        if isinstance(answer, Send) or answer.status is Status.PROCEED:
            self.start(answer, call.id, request, call.action, resumed=answer.call_id in was_open)
        else:
            self.referee.hear(request, answer)

    # Replicas and hosts.

    def start(self, order, sender, request=None, action=None, *, resumed=False):
        call = self.ledger.calls[order.call_id]
        self.referee.start(call, self.policy, resumed=resumed)
        meanings.check_limits(self.referee, call)
        if not resumed:
            self.ballots.check(call, self.referee.requests[call.id], self.ledger.now)
            meanings.check_near_twins(self.referee, call, self.policy)
        if isinstance(order, Envelope):
            order = Send(call.project, call.agent, call.run_id, call.id)
        seconds = TIMEOUT if call.local else LEASE
        asked = request and (request, action)
        self.senders.append(
            Sender(order, sender, TOOLS[call.tool], self.ledger.now + seconds, asked)
        )

    @rule(how=one_of(RECENT, (Fate.WORKS, Fate.WORKS, *Fate), (True, True, False), TWICE))
    def reach_the_tool(self, how):
        back, fate, and_report, twice = how
        if sender := pick([each for each in self.senders if each.outcome is None], back):
            self.act(sender, fate)
            if and_report:
                self.record(sender, twice)
            # A sender makes the first look itself, before it answers.
            if and_report and sender.tool.verify:
                self.finish_a_look((0, "reads", True, twice))

    @rule(how=one_of(RECENT, (False, False, True), TWICE))
    def report_or_die(self, how):
        back, dies, twice = how
        if (sender := pick(self.senders, back)) and dies:
            self.senders.remove(sender)
        elif sender:
            self.act(sender, Fate.WORKS)
            self.record(sender, twice)

    @rule(and_approved=st.booleans())
    def everything_works(self, and_approved):
        for call in self.in_state(CallState.HELD) if and_approved else ():
            self.cast(call, "fay", None, None, True, False)
        self.sweep()
        for sender in list(self.senders):
            self.act(sender, Fate.WORKS)
            self.record(sender, twice=False)

    def act(self, sender, fate):
        order, now = sender.order, self.ledger.now
        if sender.outcome is None and now >= sender.cleared_until:
            sender.outcome = NOT_SENT
        elif sender.outcome is None:
            sender.outcome = self.world.receive(sender.tool, order.call_id, order.key, fate, now)
            sender.attempts = 1

    def record(self, sender, twice):
        self.senders.remove(sender)
        request, action = sender.request or (None, None)
        seen = observe(action, sender.outcome) if action and sender.attempts else None
        report = Report(
            sender=sender.id, outcome=sender.outcome, attempts=sender.attempts, seen=seen
        )
        self.ledger.now += 1 / 64
        self.world.catch_up(self.ledger.now)
        answer = self.submit(steps.settling(sender.order, report, self.policy), twice)
        if request:
            self.referee.hear(request, answer, is_resend=False)

    @rule()
    def sweep(self):
        for run in list(self.ledger.runs.values()):
            if run.ended and run.due_at:
                for call in self.in_state(CallState.HELD, CallState.APPROVED, CallState.OPEN):
                    if call.run_id == run.id:
                        self.submit(step_on(call, deadlines.follow_run_end))
                self.change_run(run.id, partial(run_control.finish_ending, ended=run.ended))
        for call in list(self.ledger.calls.values()):
            if call.due_at is None or call.due_at > self.ledger.now:
                continue
            if call.is_being_verified:
                self.begin_look(call)
            elif call.state is CallState.APPROVED and not call.local:
                sender = self.new_id("claim")
                again = self.prepare(call.id, self.referee.requests[call.id])
                claim = claiming(call, again, self.policy, sender)
                if isinstance(order := self.submit(claim, twice=call.index % 2), Send):
                    self.start(order, sender)
            else:
                self.submit(step_on(call, deadlines.lapse))
        self.referee.check_nothing_is_stuck()

    def begin_look(self, call, *, at_once=False):
        if began := self.submit(step_on(call, partial(verification.claim, at_once=at_once))):
            self.looks.append((call, began, self.world.effects[call.id]))

    @rule(how=one_of(RECENT, ("reads", "reads", "reads", "fails", "dies"), (False, True), TWICE))
    def finish_a_look(self, how):
        """Perhaps long after it read."""
        back, fate, fresh, twice = how
        for call in self.in_state(CallState.UNKNOWN)[-1:] if fresh else ():
            self.begin_look(call, at_once=True)
        if not self.looks:
            return
        call, began, effects = self.looks.pop(-1 - back % len(self.looks))
        finding = Finding.FOUND if effects else Finding.ABSENT
        seen = verification.Seen(finding if fate == "reads" else Finding.FAILED)
        report = partial(verification.report, tool=TOOLS[call.tool], began=began, seen=seen)
        if fate != "dies":
            self.submit(step_on(call, report), twice)

    # People.

    @rule(
        who=one_of(RECENT, ("fay", "fay", "fay", *TOKENS), (True, True, True, False), TWICE),
        what=one_of(
            (None, None, None, "amount", "thing"),
            (None, None, *GRANTS),
            (None, "gus", "gus", "fay's other"),
        ),
    )
    def vote(self, who, what):
        (back, token, has_read, twice), (change, grant, second) = who, what
        if call := pick(self.in_state(CallState.HELD), back):
            self.cast(call, token, change, grant, has_read, twice)
            if second and call.state is CallState.HELD:
                self.cast(call, second, None, grant, True, False)
            self.sweep()

    def cast(self, call, token, change, grant, has_read, twice):
        (person, principal), request, edit = TOKENS[token], self.referee.requests[call.id], None
        if change:
            changes = {"amount": SMALL + LARGE - request.amount, "thing": (request.thing + 1) % 3}
            request = replace(request, **{change: changes[change]})
            edit = (self.prepare(call.id, request), self.policy)
        revision = call.escalation.revision if has_read else None
        review = reviews.Review(
            id=self.new_id("review"), escalation_id=call.escalation.id, by=principal
        )
        with suppress(Refused):
            self.submit(
                approving(call, review, Approval(revision=revision, grant=grant, edit=edit)), twice
            )
            self.referee.requests[call.id] = request
            self.ballots.vote(call, request, person, grant, self.ledger.now, edited=bool(change))

    @rule(how=one_of(RECENT, ("revoke", "withdraw"), TWICE))
    def take_back(self, how):
        back, action, twice = how
        if action == "revoke" and (grant := pick(list(self.ledger.grants.values()), back)):
            self.submit(revoking(grant, PERSON), twice)
            self.ballots.revoke(grant.id, self.ledger.now)
        elif call := pick(self.in_state(CallState.HELD), back):
            self.submit(step_on(call, partial(reviews.withdraw, agent=call.agent)), twice)

    @rule(how=one_of(RECENT, (True, False), TWICE))
    def approve(self, how):
        back, and_sweep, twice = how
        if call := pick(self.in_state(CallState.HELD), back):
            self.cast(call, "gus", None, None, True, twice)
        if and_sweep:
            self.sweep()

    @rule(how=one_of(RECENT, ("deny", "retry", "resolve", "resolve", "any"), TWICE))
    def decide(self, how):
        back, action, twice = how
        reviewed = [call for call in self.ledger.calls.values() if call.escalation]
        fitting = {
            "deny": self.in_state(CallState.HELD),
            "retry": [call for call in reviewed if call.waived and not call.succeeded],
            "resolve": [call for call in reviewed if call.state is CallState.UNKNOWN],
        }
        if (call := pick(fitting.get(action, reviewed), back)) is None:
            return
        # A person sees the truth of the moment, and cannot know that a sender is still at work.
        resolve = partial(reviews.resolve, executed=bool(self.world.effects[call.id]))
        rulings = {"deny": reviews.deny, "retry": reviews.retry, "resolve": resolve}
        for ruling in [rulings[action]] if action in rulings else rulings.values():
            self.review(call, ruling, twice)

    def review(self, call, ruling, twice):
        if call is None:
            return
        review = reviews.Review(
            id=self.new_id("review"), escalation_id=call.escalation.id, by=PERSON
        )
        day, tries = self.ledger.now // DAY, call.review_id
        was_counted = call.state is CallState.DONE and call.capped_on == day
        with suppress(Refused):
            self.submit(reviewing(call, review, ruling), twice)
        self.referee.retried[day] += was_counted and call.review_id != tries

    @rule(how=one_of((0, 1), ("kill", "close", "extend", "extend", "replace")))
    def control_a_run(self, how):
        slot, action = how
        if action == "replace":
            self.runs.pop(slot)
            self.open_run()
            return
        more = Extension(max_calls=5, tiers={Tier.ADMIN: MoreCalls(max_calls_per_run=1)})
        extend = {"change_id": self.new_id("extension"), "extension": more, "policy": self.policy}
        change = {
            "kill": partial(run_control.kill_run, by=PERSON, reason=None),
            "close": partial(run_control.close_run, by=PERSON, closing="{}"),
            "extend": partial(run_control.extend_run, by=PERSON, **extend),
        }[action]
        with suppress(Refused):
            self.change_run(self.runs[slot], change)

    @rule(patch=st.sampled_from(PATCHES))
    def change_policy(self, patch):
        self.overrides = patch_overrides(self.overrides, patch)
        self.policy = build_policy(self.overrides)

    # Time.

    @rule(how=one_of((1, 6, 21, 61, 1000, 1900, 3700, "midnight", DAY), (True, False)))
    def let_time_pass(self, how):
        seconds, and_sweep = how
        self.ledger.now += DAY - self.ledger.now % DAY if seconds == "midnight" else seconds
        self.world.catch_up(self.ledger.now)
        if and_sweep:
            self.sweep()

    @invariant()
    def the_books_are_true(self):
        Gateway.steps_taken += 1
        self.referee.check_records()
        self.referee.check_reservations()
        meanings.check_totals(self.referee)

    def teardown(self):
        """Left alone, every call ends, or is known to be unknown."""
        for _ in range(4):
            self.let_time_pass((DAY, True))
        left = self.in_state(*set(CallState) - {CallState.DONE, CallState.UNKNOWN})
        require(not left, "nothing waits for ever", left)

    def open_run(self):
        self.runs.append(self.new_id("run"))
        settings = RunSettings(agents=AGENTS)
        opening = partial(run_control.open_run, settings=settings, host=PERSON, policy=self.policy)
        self.change_run(self.runs[-1], opening)

    def change_run(self, run_id, change):
        self.submit(Step(project=self.project, agent="host", run_id=run_id, decide=change))

    def submit(self, step, twice=False):
        if twice:
            self.ledger.submit(step)
        return self.ledger.submit(step)

    def in_state(self, *states):
        return [call for call in self.ledger.calls.values() if call.state in states]

    def new_id(self, kind):
        return f"{kind}_{self.project}{next(self.ids):04}"
