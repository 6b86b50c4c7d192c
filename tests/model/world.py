"""What really happens outside the gateway: the tools, and the effects that they have."""

from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto

from policies.config.rules import Approvers, Limit, Verify
from policies.config.spend import Spend
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.replies.outcomes import Outcome
from policies.values.envelope import Executed, Status

LEASE, TIMEOUT, KEY_SECONDS = 20, 30, 1800
SMALL, LARGE = 10, 200
SPEND = Spend(
    amount="/amount", approve_above=Decimal(100), max_per_run=Decimal(620), max_per_day=Decimal(830)
)
_PAYS = {"tier": Tier.FINANCIAL, "spend": SPEND, "cost_usd": Decimal("0.01")}
LIMITS = {
    "per_thing": Limit(per=("thing",), max_calls=2),
    "per_hour": Limit(seconds=3600, max_amount=Decimal(220)),
    "asks": Limit(seconds=86400, max_calls=3, then="hold"),
}
_LIMITED = {"labels": {"thing": "args.thing"}, "limits": LIMITS, **_PAYS}
_VERIFIED = {"verify": Verify(tool="list", found="result", absent_after_seconds=5), **_PAYS}
_VOTED = {"approvers": Approvers(group="finance", count=2), **_PAYS}
TOOLS = {
    tool.name: tool
    for tool in (
        Tool(name="update", tier=Tier.MUTATION),
        Tool(name="grant", tier=Tier.ADMIN),
        Tool(name="pay", **_PAYS),
        Tool(name="pay_keyed", keyed=True, key_seconds=KEY_SECONDS, **_PAYS),
        Tool(name="pay_local", local=True, **_PAYS),
        Tool(name="update_keyed", tier=Tier.MUTATION, keyed=True, key_seconds=KEY_SECONDS),
        Tool(name="refund", **_LIMITED),
        Tool(name="refund_keyed", keyed=True, key_seconds=KEY_SECONDS, **_LIMITED),
        Tool(name="pay_verified", **_VERIFIED),
        Tool(name="pay_verified_local", local=True, **_VERIFIED),
        Tool(name="pay_voted", **_VOTED),
        Tool(name="pay_voted_limited", **_VOTED | _LIMITED),
        Tool(name="mail", tier=Tier.COMMUNICATION),
    )
}


class Fate(Enum):
    """Of one request to a tool."""

    WORKS = auto()
    WORKS_UNHEARD = auto()
    DECLINED = auto()
    LOST = auto()
    # After its sender gave up, and within its tool's `absent_after_seconds`. Otherwise lost.
    ARRIVES_LATE = auto()
    NEVER_LEFT = auto()


@dataclass
class Sender:
    """A replica, or a host, that has been cleared to make one call."""

    order: object
    id: str
    tool: Tool
    # It checks this just before it sends.
    cleared_until: float
    # Who is waiting for its answer, if anyone.
    request: object = None
    outcome: Outcome | None = None
    attempts: int = 0


NOT_SENT = Outcome(status=Status.UNAVAILABLE, executed=Executed.NO, message="Not sent.")
_DECLINED = Outcome(status=Status.TOOL_ERROR, executed=Executed.NO, message="No.", declined=True)


class World:
    def __init__(self):
        # By call id: how many times it took effect, and when it last did.
        self.effects, self.effect_at = Counter(), {}
        # An upstream that deduplicates replays a key's first answer, an error too, for a while.
        self._remembered = {}
        # By call id: when it arrives.
        self.on_the_way = {}

    def catch_up(self, now):
        for call_id, at in list(self.on_the_way.items()):
            if at <= now:
                self._act(call_id, self.on_the_way.pop(call_id))

    def receive(self, tool, call_id, key, fate, now):
        if fate is Fate.NEVER_LEFT:
            return NOT_SENT
        if fate is Fate.ARRIVES_LATE:
            self.on_the_way |= {call_id: now + 4} if tool.verify else {}
            fate = Fate.LOST
        answer, until = self._remembered.get(key, (None, 0))
        if fate is not Fate.LOST and until <= now:
            answer = _DECLINED if fate is Fate.DECLINED else self._act(call_id, now)
            if tool.keyed:
                self._remembered[key] = (answer, now + KEY_SECONDS)
        if fate in (Fate.WORKS, Fate.DECLINED):
            return answer
        status = Status.TIMEOUT if tool.safe else Status.OUTCOME_UNKNOWN
        return Outcome(status=status, executed=Executed.UNKNOWN, message="No answer.")

    def _act(self, call_id, now):
        self.effects[call_id] += 1
        self.effect_at[call_id] = now
        return Outcome(status=Status.OK, executed=Executed.YES, result=f'"{call_id}"')
