"""One decision for the ledger to make, and which facts it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from gateway.database.connection import DATABASE_ERRORS
from policies.state.calls import CallRecord
from policies.state.facts import Facts

T = TypeVar("T")


class StaleCatalog(Exception):
    """The registry changed after the step was prepared. Nothing was decided."""

    def __init__(self, revision: int) -> None:
        self.revision = revision


class LedgerUnavailable(Exception):
    """The database did not answer in time, or holds what only a later release can read."""

    def __init__(self, *, in_doubt: bool = False) -> None:
        # A commit was sent and never acknowledged, so the step may stand all the same.
        self.in_doubt = in_doubt


OUTAGES: tuple[type[Exception], ...] = (LedgerUnavailable, *DATABASE_ERRORS)


@dataclass(slots=True, kw_only=True)
class Step(Generic[T]):
    project: str
    agent: str
    run_id: str
    # May run more than once. If it raises `Refused`, it must have changed nothing.
    decide: Callable[[Facts], T]
    call_id: str | None = None
    key: str | None = None
    fingerprint: str | None = None
    # The tool whose kill switch applies, with the agent's and the project's.
    tool: str | None = None
    # The revision of the catalog that the step was prepared from.
    revision: int | None = None
    # Whether it counts against the project's caps, and so takes the project's lock.
    capped: bool = False
    # Of the arguments or the result that it stores.
    size: int = 0


def step_on(
    call: CallRecord, decide: Callable[[Facts, CallRecord], T], *, revision: int | None = None
) -> Step[T]:
    """A step about a stored call. `decide` gets that call as it stands under the locks."""

    def with_call(facts: Facts) -> T:
        assert facts.call is not None
        return decide(facts, facts.call)

    return Step(
        project=call.project,
        agent=call.agent,
        run_id=call.run_id,
        decide=with_call,
        call_id=call.id,
        fingerprint=call.fingerprint,
        tool=call.tool,
        revision=revision,
    )
