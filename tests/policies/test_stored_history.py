"""A loop history comes back whole from its base and its tail."""

from zlib import crc32

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from gateway.ledger.commit.histories import StoredHistory
from policies.config.tiers import Tier
from policies.loops.history import History
from policies.loops.steps import Step

WORDS = st.lists(st.integers(0, 60), max_size=30)
CHANGES = st.one_of(
    st.tuples(st.just("add"), st.integers(0, 9)),
    st.tuples(st.sampled_from(["add_leads", "take_leads"]), WORDS),
    st.tuples(st.sampled_from(["look_back", "note_progress"]), st.integers(0, 700)),
    st.tuples(st.sampled_from(["forget", "reload"]), st.none()),
)


def step(call, at):
    return Step(
        at, "tool", Tier.COMPUTE, call, b"sketch", 0, call, call, *[False] * 4, at, at, None
    )


class Row:
    base = tail = None

    def write(self, stored):
        """Gives how many bytes that took."""
        base, tail = stored.dump()
        self.base, self.tail = base or self.base, self.tail if tail is None else tail
        return len(base or b"") + len(tail or b"")


@given(st.lists(CHANGES, min_size=20, max_size=120))
def test_whatever_is_done_to_it(changes):
    row, stored = Row(), StoredHistory(None, None)
    for at, (name, argument) in enumerate(changes):
        if name == "reload":
            stored = StoredHistory(row.base, row.tail)
        elif name == "forget":
            stored.history.forget()
        else:
            getattr(stored.history, name)(step(argument, at) if name == "add" else argument)
        row.write(stored)

        assert StoredHistory(row.base, row.tail).history == stored.history


def test_a_long_run_writes_a_fraction_of_it_for_each_call():
    row, stored, written = Row(), StoredHistory(None, None), []
    for at in range(400):
        stored.history.add(step(at, at))
        stored.history.add_leads([at + 1000])
        written.append(row.write(stored))

    assert sum(written[-100:]) / 100 < len(row.base) / 3


def test_a_tail_is_ignored_once_the_first_release_has_written_a_new_base():
    row, stored = Row(), StoredHistory(None, None)
    for at in range(2):
        stored.history.add(step(at, at))
        row.write(stored)
    theirs = History(steps=[step(7, 7)])

    assert row.tail
    assert StoredHistory(msgspec.msgpack.encode(theirs), row.tail).history == theirs


def test_a_tail_that_holds_its_steps_in_order_is_read_too():
    base, rest = msgspec.msgpack.encode(History()), History(steps=[step(1, 1), step(2, 2)])
    tail = msgspec.msgpack.encode([crc32(base), [(0, 0)] * 4, rest])

    assert StoredHistory(base, tail).history == rest


def test_what_changes_in_place_is_written_too():
    row, stored = Row(), StoredHistory(None, None)
    changes = (
        lambda history: history.add(step(1, 1)),
        lambda history: history.of("helper").add(step(2, 2)),
        lambda history: history.of("helper").add(step(3, 3)),
        lambda history: history.sub_agents.clear(),
        lambda history: setattr(history, "grace", True),
    )
    for change in changes:
        change(stored.history)
        row.write(stored)

        assert StoredHistory(row.base, row.tail).history == stored.history
