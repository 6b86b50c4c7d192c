"""An agent's counters, across all of its runs."""

from decimal import Decimal

from msgspec import Struct, field

HOUR, DAY = 3600, 86400


class Pace(Struct, array_like=True):
    """Its calls and cost in the current five minutes, and in a usual five."""

    period: int = 0
    calls: int = 0
    cost: float = 0
    has_usual: bool = False
    usual_calls: float = 0
    usual_cost: float = 0
    noticed_at: float = 0


class AgentUsage(Struct, kw_only=True, omit_defaults=True):
    # By scope, one entry for each second: the time of its last call, and how many it had.
    # First, since it is long, and Postgres logs only the stretch of a row that has changed.
    last_minute: dict[str, list[tuple[float, int]]] = {}
    # Days since the epoch, so UTC.
    day: int = 0
    day_calls: dict[str, int] = {}
    day_spend: dict[str, Decimal] = {}
    # Runs that were paused, killed or refused as a loop.
    day_stopped_runs: int = 0
    stopped_runs: int = 0
    pace: Pace = field(default_factory=Pace)
    # By coding agent: when its hooks last sent an event.
    hooks: dict[str, float] = {}

    def turn_to(self, now: float) -> None:
        if int(now // DAY) > self.day:
            self.day = int(now // DAY)
            self.day_calls, self.day_spend, self.day_stopped_runs = {}, {}, 0
        for scope, seconds in list(self.last_minute.items()):
            while seconds and seconds[0][0] <= now - 60:
                del seconds[0]
            if not seconds:
                del self.last_minute[scope]

    def count_in_minute(self, scope: str, now: float) -> None:
        seconds = self.last_minute.setdefault(scope, [])
        if seconds and int(seconds[-1][0]) == int(now):
            seconds[-1] = (now, seconds[-1][1] + 1)
        else:
            seconds.append((now, 1))

    def wait_for_room(self, scope: str, limit: int, now: float) -> float:
        """Seconds until one more call keeps every sliding minute within `limit`."""
        used = 0
        for at, calls in reversed(self.last_minute.get(scope, ())):
            used += calls
            if used >= limit:
                return at + 60 - now
        return 0
