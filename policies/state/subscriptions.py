"""Which events a webhook gets."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct

from policies.state.notices import DIGEST, TEST, Topic


class Threading(Struct, frozen=True):
    """For a receiver that keeps one thing for each escalation: an incident, or a message."""

    starts: tuple[Topic, ...]
    # Once started, these go whatever the webhook chose, or that thing would be left stale.
    follows: tuple[Topic, ...]


THREADING = {
    "pagerduty": Threading(
        starts=(Topic.ESCALATION_OPENED, Topic.RESOLUTION_CONTRADICTED),
        follows=(Topic.ESCALATION_DECIDED,),
    ),
    "slack_app": Threading(
        # A vote can come with an edit, which can bring in another group.
        starts=(Topic.ESCALATION_OPENED, Topic.ESCALATION_VOTED, Topic.RESOLUTION_CONTRADICTED),
        follows=(
            Topic.ESCALATION_VOTED,
            Topic.ESCALATION_DECIDED,
            Topic.APPROVED_CALL_FAILED,
            Topic.RESOLUTION_CONTRADICTED,
        ),
    ),
}


class Subscription(Struct, frozen=True, kw_only=True):
    """A filter that is None passes everything."""

    format: str
    events: Sequence[str] | None
    groups: Sequence[str] | None
    tiers: Sequence[str] | None
    tools: Sequence[str] | None

    def wants(self, topic: str, data: dict[str, Any], *, started: bool) -> bool:
        """`started` says that the receiver may have heard of this event's escalation."""
        threading = THREADING.get(self.format)
        if topic == TEST:
            return True
        if threading is None:
            return topic == DIGEST or self._passes(topic, data)
        if started and topic in threading.follows:
            return True
        return topic in threading.starts and self._passes(topic, data)

    def _passes(self, topic: str, data: dict[str, Any]) -> bool:
        """An event that lacks a field does not pass a filter on it."""
        tool = data.get("tool")
        return (
            (self.events is None or topic in self.events)
            and (self.groups is None or not set(self.groups).isdisjoint(data.get("groups") or ()))
            and (self.tiers is None or data.get("tier") in self.tiers)
            and (self.tools is None or any(tool and fnmatchcase(tool, g) for g in self.tools))
        )
