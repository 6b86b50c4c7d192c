"""What the policy costs a call, in CPU time: `python -m tests.bench.policy_cost`."""

import json
from statistics import median
from time import process_time

import msgspec

from policies.loops.history import History
from policies.replies.outcomes import Outcome
from policies.state.calls import Send
from policies.state.facts import Changes, Facts
from policies.state.runs import Run
from policies.values.envelope import Executed, Status
from tests.support.replies import iso, sentence, token, uuid
from tests.support.simulated_run import SimulatedRun, tool

SEARCH = tool("search_orders")
ROOMY = {
    "profiles": {"default": {"max_calls": 10**6, "max_seconds": 10**6}},
    "tiers": {"read_only": {"max_calls_per_run": 10**6}},
}
SIZES = {"1 KB": 2**10, "8 KB": 2**13, "64 KB": 2**16, "1 MB": 2**20, "8 MB": 2**23}
ROUNDS, BATCH = 60, 20


class PolicyAlone(SimulatedRun):
    """Hands each step its facts, since finding them is the ledger's work."""

    def submit(self, step):
        ledger, changes = self.ledger, Changes()
        self.usage.turn_to(self.now)
        call = ledger.calls.get(step.call_id)
        decision = step.decide(
            Facts(
                self.now,
                self.run,
                history=self.history,
                usage=self.usage,
                changes=changes,
                call=call,
            )
        )
        ledger.calls = changes.calls
        return decision


def rows(n, size):
    row = {"id": token(n), "placed_at": iso(n), "total": 20.5 + n, "note": sentence(n)}
    orders = [row | {"id": f"ord_{n}_{k}"} for k in range(size // len(json.dumps(row)))]
    return {"orders": orders, "has_more": True, "request_id": uuid(n), "took_ms": n % 97}


def text(n, size):
    lines = "".join(f"{n + k}: {sentence(n + k)}\n" for k in range(15))
    return (lines * (size // len(lines) + 1))[:size]


def calls(shape, start, count, size=2**10):
    return [
        (
            {"query": f"late refunds in region {n}", "status": "open", "limit": 20},
            Outcome(status=Status.OK, executed=Executed.YES, result=json.dumps(shape(n, size))),
        )
        for n in range(start, start + count)
    ]


def cost(run, batch):
    """Milliseconds a call, for fingerprint, describe_action, admit, observe and settle."""
    started = process_time()
    for arguments, outcome in batch:
        run.now += run.gap
        decision, record, action = run.admit(SEARCH, arguments)
        assert isinstance(decision, Send)
        run.settle(record, action, outcome)
    return (process_time() - started) * 1000 / len(batch)


def run_of(shape, length):
    run = PolicyAlone(policy=ROOMY)
    cost(run, calls(shape, 0, length))
    return run


def storage(run):
    """Bytes, and milliseconds to encode and decode the run's state once."""
    read_run, read_history = msgspec.json.Decoder(Run), msgspec.msgpack.Decoder(History)
    samples = []
    for _ in range(ROUNDS):
        started = process_time()
        for _ in range(BATCH):
            read_run.decode(document := msgspec.json.encode(run.run))
            read_history.decode(history := msgspec.msgpack.encode(run.history))
        samples.append((process_time() - started) * 1000 / BATCH)
    return len(document) + len(history), median(samples)


def by_length(shape):
    # Taken in turn, so that a busy machine slows both alike.
    old, early, late = run_of(shape, 5000), [], []
    for turn in range(ROUNDS):
        young = run_of(shape, 50 - BATCH // 2)
        batch = calls(shape, 5000 + turn * BATCH, BATCH)
        early.append(cost(young, batch))
        late.append(cost(old, batch))
    for name, run, samples in (("50", young, early), ("5,000", old, late)):
        size, coding = storage(run)
        print(
            f"{shape.__name__}, call {name:>5}: {median(samples):.3f} ms"
            f" (x{median(samples) / median(early):.2f});"
            f" state {size:,} bytes, {coding:.3f} ms to encode and decode"
        )


def by_size(shape):
    run, base = run_of(shape, 50), None
    for step, (name, size) in enumerate(SIZES.items(), start=1):
        batch = calls(shape, 1000 * step, 7 if size >= 2**20 else 101, size)
        each = median(cost(run, [call]) for call in batch)
        base = base or each
        print(
            f"{shape.__name__}, {name:>5}: {each:8.3f} ms"
            f" (x{each / base:.1f} for x{size // 2**10} the size)"
        )


if __name__ == "__main__":
    for measure in (by_length, by_size):
        for shape in (rows, text):
            measure(shape)
