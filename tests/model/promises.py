"""What must hold between the world, what agents were told, and the ledger."""

from collections import Counter
from decimal import Decimal

from policies.state.books import WHOLE_PROJECT
from policies.state.calls import CallState
from policies.state.runs import RunState
from policies.values.envelope import Executed, Status
from tests.model.world import SPEND, TOOLS

DAY, HOUR = 86400, 3600
WAITING = (CallState.HELD, CallState.APPROVED)


class Broken(AssertionError):
    def __init__(self, promise, *evidence):
        super().__init__(promise, *evidence)
        self.promise = promise


def require(holds, promise, *evidence):
    if not holds:
        raise Broken(promise, *evidence)


def same_person(one, other):
    return None in (one, other) or one == other


class Referee:
    def __init__(self, project, books, world, senders):
        self.project, self.books, self.world, self.senders = project, books, world, senders
        # (agent, run, person, tool, arguments) -> the call that it was told to ask after again
        self.invited = {}
        # (agent, key) -> the calls that were sent under it
        self.keyed = {}
        # call id -> (the day on which it last went out, whether the project had a cap)
        self.started = {}
        # By day: tries that a person had retried, which stay in the project's count.
        self.retried = Counter()
        # By call id.
        self.requests = {}

    def could_still_act(self, call_id):
        return call_id in self.world.on_the_way or any(
            s.order.call_id == call_id and s.outcome is None and s.cleared_until > self.books.now
            for s in self.senders
        )

    def hear(self, request, envelope, *, is_resend=True):
        """An agent gets an answer."""
        about = envelope.duplicate_of or envelope.call_id
        call = self.books.calls.get(about)
        if envelope.status in (Status.OK, Status.DUPLICATE):
            require(self.world.effects[about], "executed is true", envelope)
            require(same_person(call.on_behalf_of, request.person), "people are apart", envelope)
        if envelope.status is Status.RUN_STOPPED:
            ended = self.books.runs[self.project, request.run].ended
            require(ended, "only an ended run hears that it has ended", envelope)
        if envelope.executed is Executed.NO and envelope.status is not Status.PENDING_APPROVAL:
            require(not self.world.effects[envelope.call_id], "executed is true", envelope)
        earlier = self.invited.get(request.deed) if is_resend else None
        if earlier and self.world.effects[earlier] and about != earlier:
            told_of_another = envelope.replayed or envelope.executed is not Executed.NO
            told_of_another |= envelope.status is Status.DUPLICATE
            told_of_another |= call is not None and call.state is CallState.UNKNOWN
            require(told_of_another, "an invited resend hears the outcome", earlier, envelope)
        if call is None or not same_person(call.on_behalf_of, request.person):
            return
        if call.state is not CallState.DONE and envelope.retryable:
            self.invited[request.deed] = about
        elif call.state is CallState.DONE:
            # Whoever the agent asked for, it has now heard.
            for deed, awaited in list(self.invited.items()):
                if awaited == about and deed[:2] == request.deed[:2]:
                    del self.invited[deed]

    def admit(self, request, call):
        """A request has become a new call, which is running or held."""
        if earlier := self.invited.pop(request.deed, None):
            settled = self.books.calls[earlier].state is CallState.DONE
            harmless = settled and not self.world.effects[earlier]
            require(harmless, "an invited resend never repeats an effect", earlier, call.id)
        if request.key and call.created_at < self.keyed.get((call.agent, request.key), (0, 0))[1]:
            earlier = self.keyed[call.agent, request.key][0]
            require(not self.world.effects[earlier], "a key has one effect", earlier, call.id)
        self.keyed[call.agent, request.key] = (call.id, call.created_at + DAY)

    def start(self, call, policy, *, resumed):
        """A call goes out."""
        if "loop" not in call.waived and not resumed:
            self._require_no_twin(call, policy)
        self.started[call.id] = (self.books.now // DAY, policy.caps_project)
        run, rules = self.books.runs[self.project, call.run_id], policy.tiers[call.tier]
        out = [c for c in map(self.books.calls.get, self.started) if self.counts(c)]
        today = [c for c in out if self.started[c.id][0] == self.books.now // DAY]
        own, in_run = (
            [c for c in today if c.agent == call.agent],
            [c for c in out if c.run_id == run.id],
        )
        caps = [
            (
                "project",
                policy.project.max_calls_per_day,
                sum(self.started[c.id][1] for c in today),
            ),
            ("day", rules.max_calls_per_day, sum(c.tier is call.tier for c in own)),
        ]
        if call.amount:
            caps.append(("spend a day", SPEND.max_per_day, _spent(own, call.tool)))
        if not run.implicit and not resumed:
            caps.append(("spend a run", SPEND.max_per_run, _spent(in_run, call.tool)))
            if rules.on_limit == "refuse":
                most = rules.max_calls_per_run + run.extra_calls.get(call.tier, 0)
                caps.append(("run", most, sum(c.tier is call.tier for c in in_run)))
        for name, cap, used in caps:
            require(cap is None or used <= cap, "no cap is passed", name, cap, used, call.id)
        require(run.ended is not RunState.KILLED or resumed, "a killed run sends nothing", call.id)

    def counts(self, call):
        return call.state not in WAITING and call.envelope().executed is not Executed.NO

    def _require_no_twin(self, call, policy):
        for twin in map(self.books.calls.get, self.started):
            alike = call.fingerprint in (twin.fingerprint, twin.asked) and twin.id != call.id
            if not (alike and same_person(twin.on_behalf_of, call.on_behalf_of)):
                continue
            same_run, same_agent = twin.run_id == call.run_id, twin.agent == call.agent
            if same_run or same_agent:
                require(not self.could_still_act(twin.id), "no effect twice", twin.id, call.id)
            if self.world.effects[twin.id] and policy.tiers[call.tier].dedupe == "strict":
                lately = self.world.effect_at[twin.id] > call.created_at - HOUR
                in_run = same_run and (lately or not call.run_id.startswith("implicit:"))
                guarded = in_run or (same_agent and lately and call.amount)
                require(not guarded, "no effect twice", twin.id, call.id)

    def check_records(self):
        for call in self.books.calls.values():
            effects, executed = self.world.effects[call.id], call.envelope().executed
            require(effects <= 1, "no effect twice", call.id)
            if executed is not Executed.UNKNOWN:
                require(effects == (executed is Executed.YES), "executed is true", call)
            if executed is Executed.NO:
                require(not self.could_still_act(call.id), "executed is true", call)
        under_way = Counter(
            (c.fingerprint, c.agent, c.on_behalf_of)
            for c in self.books.calls.values()
            if c.exclusive and c.state is not CallState.DONE
        )
        require(set(under_way.values()) <= {1}, "one twin is under way at a time", under_way)

    def check_reservations(self):
        """Each counter is the sum of what calls hold, and a call that may pay holds its sum."""
        counted, held, today = Counter(), Counter(), self.books.now // DAY
        for (_, name), usage in self.books.agents.items():
            if usage.day == today:
                counted.update({("day", name, k): n for k, n in usage.day_calls.items()})
                if name != WHOLE_PROJECT:
                    counted.update({("spent", name, k): n for k, n in usage.day_spend.items()})
        for run in self.books.runs.values():
            counted.update({("calls", run.id, k): n for k, n in run.scope_calls.items()})
            counted.update({("paid", run.id, k): n for k, n in run.spend.items()})
            counted["cost", run.id] += run.cost_usd
        held["day", WHOLE_PROJECT, "all"] += self.retried[today]
        for call in self.books.calls.values():
            held["day", WHOLE_PROJECT, "all"] += call.capped_on == today
            taken = call.reservation
            amount = (taken and taken.amount) or 0
            if call.state not in WAITING:
                due = (call.amount or 0) if self.counts(call) else 0
                require(amount == due, "reservations add up", call)
            if taken is None:
                continue
            held["cost", call.run_id] += taken.cost_usd
            if taken.at // DAY == today:
                held["day", call.agent, call.tier] += 1
                held["spent", call.agent, call.tool] += amount
            if not call.run_id.startswith("implicit:"):
                held["calls", call.run_id, call.tier] += 1
                held["paid", call.run_id, call.tool] += amount
        require(counted == held, "reservations add up", counted - held, held - counted)

    def check_nothing_is_stuck(self):
        """Just after a sweep."""
        now = self.books.now
        for call in self.books.calls.values():
            if call.state is CallState.UNKNOWN and call.amount:
                is_asked = call.escalation is not None and call.escalation.pending
                require(is_asked or call.due_at, "nothing waits for ever", call)
            if call.state in (CallState.DONE, CallState.UNKNOWN):
                continue
            ended = self.books.runs[self.project, call.run_id].ended
            longest = DAY
            if call.state is not CallState.RUNNING and ended is RunState.KILLED:
                longest = 0
            elif call.state is CallState.APPROVED and TOOLS[call.tool].local and ended:
                longest = 60
            in_time = call.due_at is not None and call.due_at <= now + longest and longest
            require(in_time, "nothing waits for ever", call)


def _spent(calls, tool):
    return sum((call.amount or 0 for call in calls if call.tool == tool), Decimal(0))
