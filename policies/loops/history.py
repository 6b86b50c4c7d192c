"""What a run remembers for the loop rules. Every part of it has a fixed bound."""

from decimal import Decimal
from struct import pack

from msgspec import Struct, field

from policies.config.loop_rules import WINDOW
from policies.loops.memory import Memory
from policies.loops.steps import Step
from policies.values.findings import LoopStep

IMPLICIT_LOOKBACK = 600
_MAX_LEADS = 384
_MAX_SUB_AGENTS = 16


class History(Struct, array_like=True):
    # The latest in detail, oldest first.
    steps: list[Step] = []
    memory: Memory = field(default_factory=Memory)
    # Words that results supplied, and no call has used yet.
    leads: bytes = b""
    # Steps since the agent last slept or was idle.
    busy: int = 0
    progress_at: float = 0
    # Since the last progress.
    cost_usd: Decimal = Decimal(0)
    refusals: int = 0
    # One call not tried before may run, to give a refused agent a way out.
    grace: bool = False
    refused_call: int | None = None
    # The calls that the gateway has refused for other reasons since one passed, and when last.
    refused: list[tuple[int, LoopStep]] = []
    refused_at: float = 0
    # Those of a coding agent's sub-agents, the latest at work last.
    sub_agents: dict[str, "History"] = {}

    def of(self, sub_agent: str | None) -> "History":
        if sub_agent is None:
            return self
        own = self.sub_agents[sub_agent] = self.sub_agents.pop(sub_agent, History())
        if len(self.sub_agents) > _MAX_SUB_AGENTS:
            del self.sub_agents[next(iter(self.sub_agents))]
        return own

    def add(self, step: Step) -> None:
        self.steps.append(step)
        del self.steps[:-WINDOW]
        self.memory.add(step.call, step.echo, step.ended_at)

    def latest(self, call: int) -> Step | None:
        for step in reversed(self.steps):
            if step.call == call:
                return step
        return None

    def add_leads(self, words: list[int]) -> None:
        self.leads = (self.leads + pack(f"<{len(words)}I", *words))[-4 * _MAX_LEADS :]

    def take_leads(self, words: list[int]) -> int:
        """How many of these words were leads, which they now no longer are."""
        taken = 0
        for word in words:
            if (packed := word.to_bytes(4, "little")) in self.leads:
                self.leads = self.leads.replace(packed, b"")
                taken += 1
        return taken

    def note_progress(self, now: float) -> None:
        self.progress_at, self.cost_usd, self.refusals, self.grace = now, Decimal(0), 0, False

    def forget(self) -> None:
        self.steps, self.memory, self.refused = [], Memory(), []

    def look_back(self, now: float) -> None:
        """Drop what is too old for an implicit run to hold against its agent."""
        horizon = now - IMPLICIT_LOOKBACK
        while self.steps and self.steps[0].ended_at < horizon:
            del self.steps[0]
        self.memory.drop_before(horizon)
        if self.refused_at < horizon:
            self.refused = []
        if not self.steps:
            self.note_progress(now)
