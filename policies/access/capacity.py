"""How many calls one process takes on, so that no tool and no agent can crowd out the rest."""

from enum import StrEnum

from policies.values.envelope import Envelope, Status, answer


class Crowd(StrEnum):
    TOOL = "tool"
    AGENT = "agent"
    GATEWAY = "gateway"


# Which crowd, and whose: a project with a tool or an agent, or nobody's.
Seat = tuple[Crowd, str, str]

_WHO = {
    Crowd.TOOL: "This tool already has as many calls in flight as it may.",
    Crowd.AGENT: "You already have as many calls in flight as you may.",
    Crowd.GATEWAY: "The gateway is handling as many calls as it can.",
}


class Capacity:
    def __init__(self, limits: dict[Crowd, int]) -> None:
        self._limits = limits
        self._taken: dict[Seat, int] = {}

    def take(self, seats: tuple[Seat, ...]) -> Crowd | None:
        """All of them, or none and the crowd that is full."""
        for seat in seats:
            if self._taken.get(seat, 0) >= self._limits[seat[0]]:
                return seat[0]
        for seat in seats:
            self._taken[seat] = self._taken.get(seat, 0) + 1
        return None

    def leave(self, seats: tuple[Seat, ...]) -> None:
        for seat in seats:
            if left := self._taken.pop(seat) - 1:
                self._taken[seat] = left


def seats_of(project: str, agent: str, tool: str | None) -> tuple[Seat, ...]:
    """Callers who only wait are counted apart, or they could keep out the calls they wait for."""
    if tool is None:
        return ((Crowd.AGENT, f"{project} waiting", agent), (Crowd.GATEWAY, "waiting", ""))
    return ((Crowd.TOOL, project, tool), (Crowd.AGENT, project, agent), (Crowd.GATEWAY, "", ""))


def refuse_crowded(crowd: Crowd) -> Envelope:
    return answer(
        Status.RATE_LIMITED if crowd is Crowd.AGENT else Status.UNAVAILABLE,
        f"{_WHO[crowd]} This request was not looked at.",
        "Wait a second, then send the same call again.",
        retry_after_seconds=1,
    )
