"""The body that every act by a person shares."""

from msgspec import Struct

from policies.lifecycle.runs.run_control import Text


class Reasoned(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    reason: Text | None = None
